"""The English that `parser` knows, as regular expressions over lower-case text."""

_CARDINALS = "zero one two three four five six seven eight nine ten"
CARDINALS = {word: count for count, word in enumerate(_CARDINALS.split())}

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
NTH = {word: count for count, word in enumerate(_ORDINALS.split(), 1)}
NTH |= {"1st": 1, "2nd": 2, "3rd": 3, "earliest": 1} | {f"{n}th": n for n in range(4, 21)}
NTH |= {"second to last": -2, "second last": -2, "most recent": -1}
NTH |= {"last": -1, "final": -1, "latest": -1}
ORDINAL = "|".join(sorted(NTH, key=len, reverse=True))

AUX = "did|does|do|was|were|is|are|has|have|had|can|could"
ANYONE = "(?:any|some)(?:one|body)|people|persons|visitors?|he|she|they|i"
STREAM = "video|clip|recording|stream|footage|film|lecture|talk|lesson|meeting|presentation|day"
SCENE = "chapter|slide|scene|section|shot|topic|event|part"

SAYS = (
    r"sa(?:y|ys|id|ying)|mention(?:s|ed|ing)?|talk(?:s|ed|ing)|talk(?= about)|sp(?:eak|oke)\w*"
    r"|discuss\w*|c[oa]mes? up|br(?:ing|ought) up|explain(?:s|ed)"
)
SPEAKER = "he|she|they|we|it|the (?:speaker|lecturer|teacher|professor|presenter|lecture|talk)"
WAS_SAID = "mentioned|discussed|said|covered|explained|talked about|brought up|come up"
SOUND = rf"{SAYS}|hear\w*|sounds?|noises?|music|voices?|according to"
WRITING = r"text|writ\w+|says?|read|signs?|labels?|plate|numbers?|title|caption"
ACTION = r"did|do|why|then|next|happen\w*"

LEAVES = r"le(?:ave|aves|ft)|depart\w*|exit\w*|disappear\w*|(?:go|goes|went|walk\w*) (?:away|out)"
APPEARS = (
    r"appear\w*|arriv\w*|enter\w*|visit(?:ed)?|pass(?:es|ed)?|stay\w*|remain\w*|c[oa]mes?(?! from)"
    r"|(?:show|turn)\w* up|(?:walk\w*|dr[io]ven?|go|goes|gone|went|r[au]n) (?:by|past|in|through)"
    r"|seen|shown?|visible|present|(?:on|in) (?:screen|view|camera|sight)"
)
PLACE = r"(?: (?:in|into|by|past|through|on))?(?: (?:the )?(?:view|room|scene|frame|picture))?"

IN_STREAM = rf"\b(?:in|on|during|of|from) (?:the|this|any|\w+ of the) (?:{STREAM}|frames?)\b"
NOW = (
    r"\b(?:(?:right )?now|currently|current|at (?:the|this) moment|at present|presently"
    r"|(?:in the )?(?:last|latest|newest|final) (?:frame|picture|image))\b"
)
# One sighting cannot answer a question about all of a period.
THROUGHOUT = (
    r"always|throughout|constantly"
    r"|(?:all|all the|whole|entire) (?:time|night|day|morning|afternoon|evening)"
)
FILLER = (
    rf"{IN_STREAM}|{NOW}|\b(?:ever|anywhere|at (?:all|any (?:point|time))|so far|in total|still"
    r"|altogether|different|exactly|again|please|be|been|for the(?= +time))\b"
)
COURTESY = (
    r"please|hey|ok|so|and|now|(?:can|could|would) you(?! see)|tell me(?= wh| how| if)|do you know"
)

WHEN = (
    r"(?:(?:at|around) )?(?:what|which) (?:time|point|moment|timestamp|second|minute)|when"
    rf"|where in the (?:{STREAM})|(?:show me|find|take me to|jump to|locate|search for)"
    r"(?: (?:the|a) (?:moment|time|part|frame|point))?(?: when| where| of| with)?"
)
DURATION = r"(?:for )?how (?:long|much time|many (?:seconds|minutes|hours))"
TIMES = r"how (?:often|many times)"
COUNT = r"how many|count(?: the| all the)?|what (?:is|was) the (?:total )?number of"
WHETHER = (
    r"if|(?:did|have|can|could|do) you (?:ever )?(?:see|seen|notice|spot)"
    r"|(?:is|are)(?= there| any| some)|(?:did|does|was|were|has|have)(?!.* or )"
)
NUMBER = (
    r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|dozen|hundred"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|thousand|[mb]illion)\b"
)
GIST = (
    r"summar\w*|describe|description|overview|recap|happen\w*|going|went|occur\w*|shown?|seen?"
    rf"|give|tell|brief\w*|short|far|place|took|interesting|unusual|{STREAM}"
)

# Words that say nothing about what to search for.
GENERAL = rf"{STREAM}|{SAYS}|{APPEARS}|frames?|speaker|narrator|lecturer|according|tell|called"

# What a question may name without claiming that it can be seen.
ABSTRACT = (
    rf"{STREAM}|{SCENE}|image|picture|frame|screen|camera|view|background|foreground|left|right"
    "|middle|centre|center|top|bottom|time|weather|light|lighting|mood|setting|place|location|name"
    "|colour|color|title|text|subject|same|most|main|next|other|speaker|narrator|answer|question"
    "|way|end|start|thing|object|situation|difference|reason|room|area|point|activity|action|word"
    "|status|state|number|total|result|score|level|value|meaning|purpose|plan|idea|story|message"
)
