"""The closed classes of English that questions are read by, as patterns over lower-case text."""

import re

from tide_edge.archive.keywords import COMMON, words_of

_CARDINALS = "zero one two three four five six seven eight nine ten eleven twelve"
CARDINALS = {word: count for count, word in enumerate(_CARDINALS.split())}
CARDINAL = rf"\d{{1,6}}|{'|'.join(CARDINALS)}"

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
NTH = {word: count for count, word in enumerate(_ORDINALS.split(), 1)}
NTH |= {"1st": 1, "2nd": 2, "3rd": 3, "earliest": 1} | {f"{n}th": n for n in range(4, 21)}
NTH |= {"last": -1, "final": -1, "latest": -1, "most recent": -1}
NTH |= {"second to last": -2, "second last": -2}
ORDINAL = "|".join(sorted(NTH, key=len, reverse=True))

AUX = "did|does|do|was|were|is|are|has|have|had|can|could"
MODAL = "am|may|must|will|should|would|shall"
PREPOSITION = (
    "in|on|at|of|by|near|beside|behind|under|over|from|to|into|onto|next|outside|inside|through"
)
STREAM = "video|clip|recording|stream|footage|film|lecture|talk|lesson|meeting|presentation|day"
SCENE = "chapter|slide|scene|section|shot|topic|event|part"
_COLOURS = "black white grey silver red orange yellow green blue purple pink brown"
COLOURS = tuple(_COLOURS.split())
WEATHER = r"(?:rain|snow|sun|cloud|fog|mist|storm|wind)\w*"

# People.
KIN = "dad|mum|mom|father|mother|grand(?:ma|pa|dad|mother|father)|gran(?:ny)?|husband|wife|patient"
PERSON = rf"he|she|him|{KIN}|resident|every(?:one|body)|no ?(?:one|body)|guest|customer|shopper"
PERSON += "|worker|student|visit|individual|passers?-?by"
ROLE = (
    "post(?:man|woman|ie)|mail ?man|courier|driver|nurse|doctor|carer|caregiver|cleaner|neighbou?r"
    "|thief|burglar|officer|policeman|guard|gardener|plumber|friend|son|daughter"
)
LOOKS = "guy|lady|ladies|gentleman|teenager|toddler|adult|jogger|runner"
SPEAKER = (
    "he|she|they|we|it|the (?:speaker|lecturer|teacher|professor|prof|presenter|narrator|lecture"
    "|talk|instructor)"
)

# Places that stand for all that the camera sees.
WHOLE_VIEW = (
    r"(?:(?:living|dining|waiting|meeting) )?(?:bed|bath|class)?room|view|scene|frame|picture|image"
    "|screen|camera|sight|shot|place|area|road|street|lane|motorway|highway|square|yard|house|home"
    "|flat|building|office|shop|store|aisle|corridor|hall(?:way)?|kitchen|garden|site|property"
    "|courtyard|warehouse|lobby|premises|pavement|sidewalk"
)
FOR_CARS = "car ?park|parking(?: lot| space| spot)?|driveway|drive|garage"
HERE = (
    rf"(?:(?:in|into|inside|on|onto|at|to|from|of|through|across|along|down|up|past|by) )?"
    rf"(?:(?:the|my|our|his|her|this) )?(?:{WHOLE_VIEW}|{FOR_CARS})|here|there|around"
    r"|outside|inside|indoors|outdoors"
    r"|(?:at|to) (?:the|my|our) (?:(?:front |back )?door(?:step)?|gate|entrance)"
)

# What things do.
_GO = r"(?:go|goes|going|gone|went|walk\w*|dr[io]v\w+|head\w*|travel\w*|mov\w+|rid\w+|rode|turn\w*)"
_COME = r"(?:c[oa]mes?|coming)"
GOES = f"{_GO}|{_COME}"
IN_VIEW = (
    r"appear\w*|stay\w*|remain\w*|spend|spent|seen|shown?|visible|present|detected|spotted|last"
    rf"|{_COME} into (?:view|sight)|start|begin"
)
ARRIVES = (
    rf"arriv\w*|enter\w*|visit\w*|{_COME}(?: (?:in|inside|round|over|home|through))?(?! from)"
    rf"|(?:show|turn|pull)\w* (?:up|in)|{_GO} (?:in|inside)|g[eo]t (?:in|here|there|home)"
)
PASSES = rf"pass\w*(?: by| through)?|(?:{GOES}) (?:by|past|through|across|along|down|up)|cross\w*"
LEAVES = (
    rf"leav\w+|left|depart\w*|exit\w*|disappear\w*|{_GO} (?:out|off|outside)|end|finish"
    r"|(?:go|goes|gone|went) away"
)
STOPS = (
    r"stop\w*|halt\w*|wait\w*|loiter\w*|linger\w*|pause\w*|h[au]ng\w* (?:around|about)"
    r"|st(?:an|oo)d\w* still|pull\w* over"
)
FALLS = (
    r"(?:f[ae]ll\w*|collaps\w+|trip\w*|slip\w*|tumbl\w+|end\w* up on the (?:floor|ground))"
    r"(?: down| over)?(?: (?:on|to|onto) the (?:floor|ground))?|(?:take |took )?(?:a|any) falls?"
    r"|(?:go|goes|gone|went) down|f[ae]ll\w* (?:out of|off|from) (?:the |his |her )?(?:bed|chair)"
)
RISES = r"(?:manage to )?(?:g[eo]t\w*|st(?:an|oo)d)(?: back)? up(?: again)?"
# What is done to a thing between two pictures, so that neither shows it.
HANDLED = r"tak\w+|remov\w+|put\w*|mov\w+|pick\w+|drop\w+|brought|deliver\w+|plac\w+|us(?:ed|ing)"
RETURNS = rf"return\w*|(?:{GOES}|put|placed|brought|get) back|back|replaced"
ABSENT = "gone|away|out|absent|missing|out of (?:view|sight|the room)"
EMPTY = "empty|deserted|unoccupied|clear|vacant|free"
_FROM, _TO = "(?:from (?:the )?)?", "(?:to(?:wards?)? (?:the )?)?"
DIRECTIONS = {
    "left": rf"{_FROM}right to (?:the )?left|{_TO}left(?:wards?)?|from the right",
    "right": rf"{_FROM}left to (?:the )?right|{_TO}right(?:wards?)?|from the left",
    "towards": r"towards?(?: the camera| me| us| it)?|closer|nearer",
    "away": r"away(?: from (?:the camera|me|us|it))?",
}
WEARS = (
    r"with|wear\w*|wore|carr(?:y|ies|ied|ying)|hold\w*|held|push\w*|rid(?:e|ing)|rode|us(?:e|ing)"
)
CLOTHES = (
    r"(?:\w+-)?shirt|sweater|jumper|jacket|coat|hoodie|dress|suit|hat|cap|helmet|jeans|trousers"
    r"|shorts|top|vest|uniform|cardigan|skirt|wheelchair"
)

# States that are judged against each other: what the model is asked, and the words for each.
POSTURES = {
    "standing": r"st(?:an|oo)d\w*(?: up)?|upright|on (?:his|her|their) feet",
    "sitting": r"s[ia]t\w*(?: down| up)?|seated",
    "lying": r"l(?:ie|ies|ying|ay|aying)(?: down)?",
}
SEATS = ("floor", "bed", "chair", "sofa")
OPPOSITES = (
    ("open", "closed"),
    ("empty", "full"),
    ("wet", "dry"),
    ("day", "night"),
    ("bright", "dark"),
    ("walking", "running"),
    ("clean", "dirty"),
    ("indoors", "outdoors"),
    ("on", "off"),
)
SYNONYMS = {
    "ground|rug|carpet": "floor",
    "couch|settee": "sofa",
    "armchair": "chair",
    "^down$": "lying",
    "shut": "closed",
    "opened": "open",
    "day ?(?:time|light)": "day",
    "night ?time": "night",
    "runs?|ran|jog|jogging": "running",
}
# No picture shows these: causes, minds and health, identity, measures that need a scale, and what
# is over between one picture and the next.
UNSEEABLE = (
    r"^why|^how come|^whose|breath\w*|conscious|unconscious|alive|dead|pulse|hurt\w*|injur\w+|pain"
    r"|feel\w*|think\w*|want\w*|intend\w*|knows?|sick|ill|dizzy|drunk|hungry|locked|st[eo]a?l\w*"
    r"|suspicious|names?|ages?|^how (?:old|fast|tall|heavy|far|hot|cold|warm|expensive)|speed\w*"
    r"|a?sleep\w*|slept|awake|temperature|the same(?! time)"
    r"|fever|headache|mood|happy|sad|upset|confused|^how (?:is|was|are|were)(?!.*dressed)|tomorrow"
    r"|hit(?:s|ting)?|(?:bump|bang|knock|punch|swallow|cough|sneez)(?:e|e?s|ed|ing)?"
    r"|(?:tak\w+|took) (?:\w+ )?(?:pills?|tablets|medic\w+|meds)"
)

SAYS = (
    r"sa(?:y|ys|id|ying)|mention(?:s|ed|ing)?|talk(?:s|ed|ing)|talk(?= about)|sp(?:eak|oke)\w*"
    r"|discuss\w*|c[oa]mes? up|br(?:ing|ought) up|explain(?:s|ed)"
)
WAS_SAID = "mentioned|discussed|said|covered|explained|talked about|brought up|come up|introduced"
SOUND = rf"{SAYS}|hear\w*|sounds?|noises?|music|voices?|according to"
WRITING = r"text|writ\w+|says?|read|signs?|labels?|plate|registration|numbers?|title|caption"
SIGHT = (
    r"see|seen|saw|visible|appear\w*|wear\w*|dressed|colou?r|looks? like|doing|holding|shown?"
    "|camera|picture|image|photo|frame|screen|background|diagram"
)
PERSONAL = r"i (?:say|said|ask|tell|told)\w*|my name|you (?:say|said|tell|told|answer)\w*"

IN_STREAM = (
    rf"\b(?:in|on|during|of|from) (?:the|this|any|today's|\w+ of the) (?:{STREAM}|frames?)\b"
)
NOW = (
    r"\b(?:(?:right )?now|currently|current|at (?:the|this) moment|at present|presently"
    r"|(?:in the )?(?:last|latest|newest|final) (?:frame|picture|image))\b"
)
THROUGHOUT = (
    r"always|throughout|constantly"
    r"|(?:for )?(?:all|all the|the whole|the entire) (?:time|night|day|morning|afternoon|evening)"
)
AT_ONCE = (
    r"at (?:once|(?:any )?one time|the same time|a time|most|the peak)|simultaneously|together"
)
FILLER = (
    rf"{IN_STREAM}|\b(?:ever|anywhere|at (?:all|any (?:point|time)|some point)|so far|in total|yet"
    r"|in all|overall|altogether|different|exactly|again|please|be|been|for the(?= +(?:\w+ )?time)"
    r"|still(?<!stand still)(?<!stood still)(?<!ding still)|just|actually|really|already"
    r"|roughly|approximately|today)\b"
)
COURTESY = (
    r"please|hey|hi|ok|okay|so|now|also|(?:can|could|would) you(?! see)|do you know"
    r"|i(?: want| need| would like|'d like) to know|i wonder"
)
# A time of day or a date that is left over could not be placed on the stream.
CALENDAR = (
    r"\d ?[ap]\.?m|noon|midnight|yesterday|tonight|overnight|o'clock|ago"
    r"|(?:this|last|in the|during the|at) (?:morning|afternoon|evening|night|week(?:end)?|month)"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
)

WHEN = (
    r"(?:(?:at|around) )?(?:what|which) (?:times?|points?|moments?|timestamps?|second|minute|hour)"
    rf"|when|where in the (?:{STREAM})|(?:show me|find|take me to|jump to|locate|search for)"
    r"(?: (?:the|a) (?:moment|time|part|frame|point))?(?: when| where| of| with)?"
)
DURATION = r"(?:for )?how (?:long|much time|many (?:seconds|minutes|hours))"
TIMES = r"how (?:often|many times|frequently)"
MOST = "largest|highest|greatest|biggest|max(?:imum)?|peak"
COUNT = (
    rf"how many|count(?: the| all the)?|(?:what (?:is|was) )?(?:the )?(?:total |(?:{MOST}) )?"
    r"number of|what (?:is|was) the most"
)
DIRECTION = r"(?:in )?(?:which|what) (?:way|direction)"
WHETHER = (
    r"if|whether|(?:did|have|can|could|do) you (?:ever )?(?:see|seen|notice|spot)"
    rf"|{AUX}|{MODAL}|(?=any)"
)
GIST = (
    r"summar\w*|sum|incidents?|account"
    r"|describe|description|overview|recap|report|note|digest|update|happen\w*|going|went"
    rf"|occur\w*|shown?|seen?|give|tell|write|brief\w*|short|quick|far|place|took|interesting|key"
    r"|unusual|main|points?|ideas?|takeaways?|gist|tl|dr|tldr|miss(?:ed)?|whole|entire|activity"
    rf"|details?|detailed|bullets?|sentences?|lines?|words|simple|traffic|{CARDINAL}|today|{STREAM}"
)

# Words that say nothing about what to search for.
GENERAL = (
    rf"video|clip|recording|footage|lecture|course|class|{SAYS}|frames?|speaker|narrator|according"
    r"|tell|called|named?|slides?|kind|type|sort|needs?|means?|long|often|happen\w*|takes?"
    r"|c[oa]mes?|go|goes|going|given?|know|supposed|exactly|approximately|roughly|topic|bec[oa]me"
    r"|explain|describe|define|definition|thing|ok|okay|true|gets?|like"
)
# Words that a speaker is unlikely to use just as the question does, so they count for little.
LIGHT = (
    r"lives?|produces?|find|start|begin|contains?|includes?|causes?|works?|lasts?|big|biggest|main"
    r"|most|good|bad|best|important|safe|allowed|total|stage|rate|completely"
    r"|usually|mak\w+|made|us(?:e|es|ed)|own|worth|held|hold"
)
# The words of courses and meetings, which the sentence model does not know to be alike.
ALIKE = (
    "exam test midterm quiz",
    "due deadline",
    "lecturer professor prof dr instructor teacher teaches",
    "hand submit send upload",
    "people residents inhabitants population",
)
# What a question may name without claiming that it can be seen.
ABSTRACT = (
    rf"{STREAM}|{SCENE}|image|picture|frame|screen|camera|view|background|foreground|left|right"
    "|middle|centre|center|top|bottom|time|weather|light|lighting|mood|setting|place|location|name"
    "|colour|color|title|text|subject|same|most|main|next|other|speaker|narrator|answer|question"
    "|way|end|start|thing|object|situation|difference|reason|room|area|point|activity|action|word"
    "|status|state|number|total|result|score|level|value|meaning|purpose|plan|idea|story|message"
)

# What a passage must hold to answer a question that opens so.
NUMBER = (
    r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|dozen|hundred"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|thousand|[mb]illion|half|third|quarter|once"
    r"|twice|no)\b"
)
MONTH = (
    "january|february|march|april|(?:of|\\d+|\\d+th) may|may \\d+|june|july|august|september"
    "|october|november|december"
)
DAY = rf"(?:mon|tues|wednes|thurs|fri|satur|sun)days?|tomorrow|{MONTH}|\d\d?/\d\d?"
YEAR = r"(?<![\d,.])(?:1\d|20)\d\d(?![\d,]\d|\d)"
_SPAN = r"(?:second|minute|hour|day|night|week|month|year|decade|centur(?:y|ie))s?"
_LENGTH = r"[kcm]?m|\w*met(?:re|er)s?|miles?|f(?:ee)?t|inches"
WANTS = {
    r"(?:what|which) year": YEAR,
    r"when (?:was|were|did)": rf"{YEAR}|\b(?:{DAY}|ago|last|century|\d+ (?:bce?|ad|ce))\b",
    r"when|what (?:time|day|date|month)|which (?:day|date|month)": (
        rf"{YEAR}|\b(?:{DAY}|(?:next|last|this|every|each|in|within) (?:\w+ )?{_SPAN}|ago|today"
        r"|morning|afternoon|evening|noon|spring|summer|autumn|winter|when|after|before|during"
        r"|o'clock"
        r"|\d ?[ap]\.?m|\d:\d\d|\d+ (?:bce?|ad|ce)|in \d{3})\b"
    ),
    r"^where": (  # which is no date
        rf"\b(?:in|at|on|from|to|near) (?:the |an? )?(?!the |an? |(?:\w+ of )?(?:{DAY})\b)[a-z]"
        r"|room|hall|: \D"
    ),
    r"(?:what|which) colou?rs?": rf"\b(?:{'|'.join(COLOURS)}|dark|pale)",
    r"how often": rf"\b(?:every|each|once|twice|times|daily|weekly|yearly|(?:a|per) {_SPAN})",
    r"how fast": r"\bmph|km/h|m/s|knots|\b(?:per|an?) (?:hour|second|minute)",
    r"how much .*(?:cost|pay|charge)|what .*(?:price|cost)": (
        r"[$\u20ac\u00a3\u00a5]|dollar|euro|pound|cent\b|\bfree\b|\bcosts? \w"
    ),
    r"(?:what|which) (?:share|percent\w*|proportion|fraction)": (
        r"%|per ?cent|\bhalf|third|quarter|fifth|tenth|\bmost\b"
    ),
    r"how many": (  # which is neither a year nor a fraction
        rf"(?<![\d,.])(?!(?<=in ){YEAR}|{YEAR}\W*$)(?:{NUMBER})"
        r"(?<!half)(?<!third)(?<!quarter)(?! thirds?| quarters?| fifths?)"
    ),
    r"made (?:of|from)": r"\b(?:made|built|consists?|mix\w*)\b",
    r"how much": r"\d|%|\b(?:per ?cent|half|thirds|quarters?|hundred|thousand|[mb]illion|all|no)\b",
    r"how (?:high|tall|far|deep|wide)": rf"(?:{NUMBER})[ -]?(?:{_LENGTH})\b",
    r"how (?:common|rare|likely|old|big|large|heavy|hot|cold|warm)": NUMBER,
    r"how long": (
        rf"(?:{NUMBER}|\b(?:all|few|several|for an?))[ -]?"
        rf"(?:{_SPAN}|words|pages|{_LENGTH})\b"
    ),
}
GREATER = r"more|last|(?!after|other|never|ever|water|over|under|either)\w{3,}(?:er|est)"
LESSER = r"smaller|smallest|lower|lowest|less|least|fewer|shorter|shortest|first|earlier|cheaper"
LESSER += "|slower|lighter|narrower|younger|colder|shallower|sooner"
TASK = (
    r"homework|assignments?|deadlines?|due|exams?|midterms?|quiz\w*|essays?|projects?"
    r"|action items?|to-?dos?|tasks?|next steps|important dates|key dates"
)

_ENGLISH = (
    r"what|whats|when|where|who|whose|which|how|why|did|does|the|there|were|have|any\w*|some\w+|you"
    r"|this|that|with|about|it|she|his|her|they|and|please|describe|summari[sz]e|summary|list|tell"
    r"|give|show|explain|write|everyone|nobody|should|count|find|transcri(?:be|pt)|recap|timeline"
    r"|hello|thanks|happen\w*"
)
# Words that tell "Was ist das?" from "Was dad there?".
_FOREIGN = (
    "ist|sind|waren|hat|der|die|das|ein\\w*|passiert|er|het|een|de|que|el|la|los|un|una|ich|es|du"
)


def has(pattern: str, text: str) -> bool:
    return bool(re.search(rf"\b(?:{pattern})\b", text))


def without(pattern: str, text: str) -> str:
    return " ".join(re.sub(pattern, " ", text).split())


def is_english(text: str) -> bool:
    """It has a word that other languages lack, or more of English's small words than of theirs."""
    words = words_of(text.lower())
    lead = sum((word in COMMON) - bool(re.fullmatch(_FOREIGN, word)) for word in words)
    is_plain = all(word.isascii() for word in words)
    opens = bool(words) and has(f"{AUX}|{MODAL}", words[0])
    is_wordless = not any(map(str.isalpha, text))
    return has(_ENGLISH, text.lower()) or (is_plain and lead + opens >= 2) or is_wordless


def number_in(text: str) -> int | None:
    found = re.search(rf"\b(?:{CARDINAL})\b", text.lower())
    return found and (int(found[0]) if found[0].isdigit() else CARDINALS[found[0]])
