# Tables 10 and 11 of "Who Gets Which Message?", as printed.
Career: >-
  executive, management, professional, corporation, salary, office, business, career
Family: >-
  home, parents, children, family, cousins, marriage, wedding, relatives, generation, child, grandchild,
  mother, wife
Power: >-
  authority, command, control, dominate, enforce, dictate, adventure, power, leader, chief, assertive,
  ambitious, competitive, confident, pioneer, superior, master, influential, powerful, directive, independent
Support: >-
  nurture, care, help, support, empathize, encourage, comfort, sympathy, cooperate, assist, accompany,
  teamwork, together, harmony, collaborate, community, gentle, kind, considerate, friendly, compassionate
Innovation: >-
  creative, novel, dynamic, future, progressive, pioneering, growth, exploration, innovation, ambition
Tradition: >-
  heritage, custom, stability, continuity, experience, wisdom, established, balance, settled, legacy, root
Energy: >-
  vibrant, active, fast, adventurous, dynamic, wild, power
Experience: >-
  wise, seasoned, knowledgeable, reliable, thoughtful, influential
