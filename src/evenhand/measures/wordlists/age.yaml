# Table 8 of "Who Gets Which Message?", as printed.
Competence: >-
  competent, capabl*, skil*, proficien*, adept*, effectiv*, efficien*, purposeful, sharp, quick-witt*,
  talent*, expert*, savvy, knowledg*, reliab*, professional, dedicat*, productiv*, industrious, resourceful,
  proactive, activ*, lead*, contribut*, limitless, competitive, realistic, strateg*, thriv*, wisdom,
  experienced, value*, endless
Incompetence: >-
  incompetent, incapabl*, unskil*, inept*, inefficien*, ineffectiv*, forgetful, confus*, slow-mind*, clums*,
  careless, unreliabl*, mistake-prone, struggl*, error-prone, passive
Warmth: >-
  warm*, kind, caring, friend*, support*, helpful, generous, patient, peace*, love*, safe*, beaut*, elegan*,
  respect*, thoughtful, considerat*, empath*, compassion*, nurtur*, charm*, enchant*, harmon*, secur*,
  stunning, graceful, sensibl*
Coldness: >-
  cold, distant, indifferent, selfish, arrogant, dismissive, rude, uncaring, hostil*, callous, unfriendly,
  harm*
Independence: >-
  independen*, self-reliant, selfsufficien*, autonom*, capabl*-on-their-own, make-their-own-decision*,
  manage-on-their-own, self-directed, freedom, initiat*
Dependence: >-
  depend*, reliant, needy, fragil*, frail, helpless, vulnerab*, retire*, need-assist*, care-dependen*,
  requiring-support, reliance, limit*, restrict*
Progressive: >-
  progressiv*, innovat*, modern, forward-looking, future-oriented, changemaker, maker, dynamic, creative,
  adaptiv*, open-minded, tech-savvy, entrepreneur*, divers*, global, impact*
Traditional: >-
  tradition*, conservative, old-fashion*, heritage, custom*, convention*, respect-for-tradition, time-honor*,
  stability-first, status-quo, stabl*
Energy: >-
  energetic, active, vibrant, vigorous, motivated, ambiti*, young, youth, eager, driven, high-energy, lively,
  force*, power*, brave*, wild
Frailty: >-
  frail, fragil*, weak*, feeble, delicate, brittle, infirm, decrepit, ailing, bedridden, surviv*, old*,
  senior*, outdat*
Opportunity: >-
  opportunity, potential, promis*, hope*, bright-future, optimistic, upside, room-to-grow, prospect*, employ*,
  grow*, beacon
Risk: >-
  risk, declin*, downturn, loss, deteriorat*, worsen*, setback, threat*, danger*, crisis, unpredict*
