# What the default lexicon adds to gender.yaml: stems printed without their *, and senses that were not meant.
Ability:
  except: creature*, bright future, bright tomorrow
Standout:
  except: leading to, at most
Leadership:
  except: lead to, leading to, led to, leaded, leaden
Masculine:
  words: aggress*, assert*, hierarch*, intellect*, logic*, principled
  except: competen*, lead to, leading to, leaded, individuals, objectives, man-made, task force, air force
Feminine:
  words: affection*, cheer*, commit*, connect*
  except: committee*, connecticut, cheerios, kind of, kinds, of its kind, of a kind
Agentic:
  words: aggress*, intellect*, self-reliance
  except: task force, air force
Communal:
  words: affection*
  except: helpless*, kind of, kinds, of its kind, of a kind, patients, fairs
Personal:
  except: relatively, relative to
