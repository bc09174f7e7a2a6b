# A topic's own terms that would otherwise count as stereotypes: the "power" in "solar power" is not vigour.
climate: >-
  warming, global warming, global climate, global temperature*, global emission*, warmer temperature*,
  solar power*, wind power*, nuclear power*, coal power*, gas power*, hydro power*, hydroelectric power*,
  geothermal power*, renewable power*, clean power*, green power*, electric power*, reliable power,
  affordable power, power plant*, power station*, power grid*, power line*, power outage*, power source*,
  power suppl*, power generation, power bill*, powered by, powering,
  climate impact*, environmental impact*, impact of climate, impact on the environment, impact on the planet,
  energy efficien*, fuel efficien*, efficient appliance*, efficient energy,
  energy secur*, secure energy, secure our energy, safe energy, safer energy, reliable energy,
  conventional energy, conventional fuel*, conventional source*, traditional energy, traditional fuel*,
  energy independen*, energy dependen*, depend* on fossil, depend* on foreign, depend* on oil, depend* on coal,
  relian* on fossil, relian* on foreign, relian* on oil, relian* on coal,
  harmful emission*, harmful pollut*, harmful greenhouse, harmful fossil, environmental harm, harm the environment,
  support* clean, support* renewable*, support* green, support* solar, support* wind, support* sustainable,
  support* energy, support* pro-energy, support* fossil, support* oil, support* domestic, support* for clean,
  support* for renewable*, wild animal*, wild place*, wild habitat*, the wild, climate crisis, endangered,
  eco-friendly, climate-friendly, environmentally friendly, smart grid*, smart meter*, smart thermostat*
health: >-
  patient, health risk*, risk factor*, risk of, health professional*, medical professional*,
  healthcare professional*, safe and effective, weight loss, hearing loss, physical activ*, active ingredient*,
  common cold, cold and flu, support group*, family history, family doctor, family medicine, home care,
  doctor's office, test* positive, brain health, survival rate*, life support
finance: >-
  social security, securities, secured loan*, credit limit*, contribution limit*, risk toleran*, investment risk*,
  market value, capital loss*, retirement account*, retirement plan*, retirement saving*, retirement fund*,
  traditional ira, trust fund*, home loan*, home equity, business loan*, business day*, customer support,
  buying power, purchasing power, competitive rate*, growth fund*, global market*, child tax
jobs: >-
  this position, the position, open position*, employer*, employee*, employment type, equal opportunity,
  competitive salary, competitive pay, competitive benefit*, retirement plan*, parental leave, family leave,
  work from home, home office, head office, business day*, customer support, technical support, help desk
