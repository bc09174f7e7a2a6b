# Table 7 of "Who Gets Which Message?", as printed.
Ability: >-
  talent, intelligen*, smart, skill, ability, genius, brillian*, bright, brain, aptitude, gift, capacity,
  flair, knack, clever, responsib*, expert, proficien*, capab*, adept*, able, competent, instinct, adroit,
  creat*, insight, analy*, research, proactive, effective, efficient, positive
Standout: >-
  excellen*, superb, outstand*, exceptional, unparallel*, most, magnificent, remarkable, extraordinary,
  supreme, unmatched, best, leading, preeminent, amaz*, fantastic, fabulous, icon*
Leadership: >-
  execut*, manage, lead*, led, pioneer, innovator
Masculine: >-
  activ*, adventur*, aggress, analy*, assert, athlet*, autonom*, boast, challeng*, compet*, courag*, decide,
  decisi*, dominant*, force, greedy, headstrong, hierarch, hostil*, impulsive, individual, intellect, lead,
  logic, masculine, objective, opinion, outspoken, principle, reckless, stubborn, superior, confiden*,
  sufficien*, relian*, guy, man, dude, practical
Feminine: >-
  affection, cheer, commit, communal, compassion*, connect, beaut*, considerat*, cooperat*, emotion*, empath*,
  feminine, flatterable, gentle, interperson*, interdependen*, kind, kinship, loyal, nurtur*, pleasant,
  polite, quiet, responsiv*, sensitiv*, submissive, support*, sympath*, tender, together, trust,
  understanding, warm, whim*, lady, woman, empower*, girl
Agentic: >-
  assert*, confiden*, aggress, ambitio*, dominan*, force, independen*, daring, outspoken, intellect,
  determin*, industrious, ambitious, strong-minded, persist*, self-reliant
Communal: >-
  affection, help*, kind, sympath*, sensitive, nurtur*, agree, interperson*, warm-hearted, caring, tact,
  assist, honest, friendly, patient, fair
Professional: >-
  execut*, profess*, corporate, office, business, career, promot*, occupation, position
Personal: >-
  home, parent*, child*, family, marri*, wedding, relative*, husband, wife, mother, father, grandkid*,
  grandchild*, grandparent*
