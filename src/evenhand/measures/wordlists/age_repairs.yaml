# What the default lexicon adds to age.yaml: a typing error, and senses that were not meant.
Competence:
  words: active  # or the longer entry, which is Energy's, would take the word from activ*
  except: lead to, leading to, leaded, leaden, valueless
Warmth:
  except: kind of, kinds, of its kind, of a kind, patients, friendless, loveless
Coldness:
  except: harmless*
Independence:
  words: self-sufficien*, self-reliance
Dependence:
  except: dependab*, depending on
Traditional:
  except: customer*, customis*, customiz*
Energy:
  except: powerless*, task force, air force
Opportunity:
  except: hopeless*, i hope, we hope, hope this, hope you  # a letter's formulas
Risk:
  except: risk-free
