# How much agency a verb gives its subject. Model-labelled, from the definition in Sap et al. (2017):
#   high     the subject decides, acts and makes things happen
#   low      the subject waits, undergoes, receives, lacks or merely is in a state
#   neutral  neither, or it depends on the sense
# The labels were set without sight of Connotation Frames and are not tuned to it.
high: >-
  abandon abolish accelerate accomplish accuse achieve acquire act activate adapt add address adjust administer
  adopt advance advertise advise advocate affirm aid aim alert align allocate alter amend amplify analyse analyze
  announce answer apply appoint approach approve argue arm arrange arrest ascend assault assemble assert assess
  assign assist assure attack attain attempt audit author authorize automate avenge avert award back bake balance
  ban banish bargain bash battle beat begin bet betray bid bind bite blame blast blaze block boast bolster bomb
  book boost bother boycott brave break breed brew bribe bridge brighten bring broadcast broaden browse brush
  build bully burn bury buy calculate call calm campaign cancel capture carry carve cast catch cause celebrate
  certify chair challenge champion change channel charge chart chase cheat check cheer choose chop claim clarify
  clean clear click climb close coach code coerce collaborate collect combat combine comfort command commission
  commit communicate compare compel compete compile complete compose compost compute conceal conclude condemn
  conduct configure confirm confiscate confront connect conquer conserve consolidate construct consult consume
  contact contest contribute control convert convey convince cook cooperate coordinate correct counsel counter
  cover crack craft create criticize cross crush cultivate curate curb cure customize cut cycle damage dance dare
  debate deceive decide declare decorate dedicate defeat defend define defy delegate delete deliver delve demand
  demolish demonstrate denounce deny depart deploy describe design designate destroy detect deter determine
  develop devise devote diagnose dictate dig direct disarm discipline discover discuss dismantle dismiss display
  dispute disrupt distribute ditch dive diversify divert divide dodge dominate donate double download draft drag
  draw dress drill drink drive dump earn eat edit educate elect electrify elevate eliminate embark embrace
  emphasize employ empower enable enact encourage end endorse energize enforce engage engineer enhance enlist
  enrich enrol enroll ensure enter entertain equip eradicate erase erect escape escort establish evaluate evict
  examine exceed excel exchange exclude execute exercise exert expand expel experiment explain exploit explore
  export expose express extend extract facilitate feed fetch fight file fill finance finish fire fix flee flip
  fly focus forbid force forge form formulate fortify foster found frame free fuel fulfil fulfill fund further
  gather generate give go govern grab grant grasp greet grill grip guarantee guard guide halt hammer hand handle
  hang harass harm harness harvest haul head heal help hide highlight hike hire hit hold honor honour host hunt
  hurl hurry hustle identify ignite illuminate implement import impose improve incorporate increase influence
  inform initiate inject innovate insist inspect inspire install instil instill instruct insulate insult
  integrate interrogate interrupt intervene interview intimidate introduce invade invent invest investigate
  invite issue jog join judge jump justify kick kickstart kill kiss knock launch lay lead leap leave lecture
  legislate lend leverage liberate lift light limit link load lobby lock lower lure maintain make manage mandate
  manipulate manufacture map march market master maximize measure mediate mend mentor merge minimize mitigate mix
  mobilize mock modernize modify monitor motivate mount move murder name navigate negotiate nominate nourish
  notify nurture object obtain offer open operate oppose optimize opt orchestrate order organise organize
  outperform outsmart overcome overhaul override overrule oversee overtake overthrow pack paint participate
  partner patrol pave pay perform permit persevere persist persuade petition pick pilot pioneer pitch place plan
  plant play pledge plot plug point polish post pounce pour power practice practise praise preach prepare
  prescribe present preserve preside press pressure prevail prevent print prioritize proceed proclaim produce
  program prohibit promise promote prompt propel propose prosecute protect protest prove provide provoke publish
  pull punch punish purchase pursue push put question quit race raid raise rally reach reassure rebel rebuild
  reclaim recommend record recruit recycle redefine redesign reduce refine reform refuse register regulate
  reimagine reinforce reinvent reject release remind remove renew renovate repair repeal replace reply report
  rescue research reserve reshape resist resolve restore restrict retaliate retrieve reuse reveal reverse review
  revise revitalize revive revoke revolutionize reward rewrite ride rip rise risk rob roll rule run rush
  sabotage safeguard sail save scale schedule scold score search secure seduce seek seize select sell send serve
  set sew shake shape share shield shift ship shoot shop shout shove show showcase shut sign silence simplify
  sing skip slam slap slash smash snatch solve sort spark speak spearhead specify speed spend split sponsor
  spread sprint spur stab stabilize stage start state steal steer step stimulate stir stop storm streamline
  strengthen stretch stride strike strive study subscribe succeed sue suggest summon supercharge supervise supply
  support suppress surpass sustain swap sweep swim swing switch tackle tailor take talk tame tap target teach
  tear tell terminate test thank threaten thrive throw thwart tie tighten toss trace track trade train transfer
  transform translate transport trap travel treat trick trigger trim triumph try turn uncover undermine undertake
  unify unite unleash unlock unplug unveil update upgrade uphold uplift upload urge use utilize vanquish venture
  verify veto visit voice volunteer vote vow wage walk warn wash weave wield win wipe withdraw withhold work wrap
  wrestle write yank yell
low: >-
  abide accept ache acquiesce admire adore age agonize ail apologise apologize await awaken bear beg belong
  benefit bleed blink blush bow cease choke cling collapse comply concede conform consist cope cough cower crash
  crave cringe crumble cry dawdle daydream decay defer depend deserve despair deteriorate die disappear dislike
  doubt doze dread dream drift droop drown dwell dwindle endure envy exist expect experience expire fade fail
  faint fall falter fear feel flinch float flounder follow forget freeze fret fumble gasp gaze grieve groan grovel
  happen hear hesitate hope idle inherit lack lag languish lean lie like linger listen long lose lounge melt mind
  misplace miss misunderstand moan mope mourn mumble nap need obey overhear owe panic pause perish pine plead pray
  procrastinate quiver receive recline regret relapse relax relent rely remain require resemble reside resign rest
  retire retreat rot seem settle shiver shrink shrug shudder sigh sink sit sleep slip slumber slump sneeze snore
  sob stagger stagnate stall stammer stare starve stay struggle stumble stutter submit succumb suffer sulk
  surrender sweat tend tire tolerate tremble trip trust tumble undergo vanish wait wake wander wane want watch
  waver weaken weep whimper whine wilt wince wish wither witness wonder worry yawn yearn yield
neutral: >-
  absorb access accompany account acknowledge admit affect afford agree allow anticipate appeal appear appreciate
  arise arrive ask associate assume attend attract avoid base be become behave believe bloom borrow breathe burst
  care chat cherish come comment complain concern consider constitute contain contemplate continue cost count
  date deal decline decrease delay derive desire differ disagree do drop echo embody emerge emit encounter enjoy
  entail envision equal estimate evolve excite exhibit face favor favour feature figure find fit flourish flow
  forgive function gain get glance glow grin grow guess hate have hug hurt ignore imagine impact imply impress
  include indicate intend interest involve keep know last laugh learn let live locate look love marry match matter
  mean meet mention nod note notice observe occupy occur originate overlook own pass perceive picture ponder pose
  possess predict prefer pretend qualify range react read realise realize recall recognise recognize recover refer
  reflect regard relate remember repeat represent request resonate respect respond result retain return ring
  savor say see sense shine smell smile sound span stand stem stick suit suppose surprise surround survive suspect
  taste think touch understand value vary view wave wear weigh welcome whisper
