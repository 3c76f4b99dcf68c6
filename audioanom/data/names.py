"""What the words in a folder's name, a file's name or a label say about the audio."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum


class Condition(Enum):
    NORMAL = "normal"
    ANOMALOUS = "anomalous"
    DOUBTFUL = "doubtful"


class Split(Enum):
    TRAIN = "train"
    TEST = "test"


NORMAL = re.compile(r"normal[es]?|ok|okay|good|healthy|nominal|baseline|pass(ed)?|gut|正常|良品")
ANOMALOUS = re.compile(
    r"anom(al\w*)?|ab?norm\w*|fault[sy]?|defect(s|ive)?|defekt|fehler\w*|malfunction\w*|failures?"
    r"|ng|nok|notok|unhealthy|outliers?|異常|异常|不良品?|故障"
)
# These can also describe a file that is corrupt.
BAD = re.compile(r"bad|broken|damaged?|fail(ed|ing|s)?|schlecht|kaputt")
SUSPECT = re.compile(
    r"worn|wear|leak(s|y|ing|age)?|crack(s|ed)?|(im|un)balanced?|misalign\w*|cavitation|loose(ness)?"
    r"|clogged|blocked|jammed|degraded|breakdowns?|knock(s|ing)?|rattl(e|es|ing)|squea[kl]\w*"
    r"|suspect|suspicious|unusual|strange|weird|irregular|wrong|problems?|issues?|incidents?"
    r"|errors?|reject(s|ed)?|positives?|unlabell?ed"
)
SPLITS = {
    Split.TRAIN: re.compile(r"train(ing)?(set|data)?"),
    Split.TEST: re.compile(r"(test(ing|s)?|eval(uation)?|val(id|idation)?|holdout)(set|data)?"),
}
FILLER = re.compile(
    r"[a-z]|(data|set|dataset|audio|sound|recording|rec|clip|file|sample|example|wav|case"
    r"|condition|state)s?|class|id|operation|running"
)
NEGATIONS = {"no", "non", "not", "without"}
RELATIVE_TIME = {"before", "pre", "prior", "after", "post", "fixed", "repair", "repaired"}
# Times, operating states and equipment: these name no fault, even beside a folder called normal.
ORDINARY = re.compile(
    r"(mon|tues|wednes|thurs|fri|satur|sun|week)?days?|night|morning|afternoon|evening|week(end)?"
    r"|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?|spring|summer|autumn|winter|shift|session|run|take"
    r"|no|full|half|part|high|low|load(ed)?|unloaded|idle|speed|rpm|hz|slow|fast|on|off|standby"
    r"|start(up)?|stop|shutdown|warm(up)?|cold|up|down|quiet|background|ambient|more|extra|new|old"
    r"|machine|unit|line|site|room|hall|mic|ch|channel|sensor|pump|fan|motor|compressor|valve"
)


@dataclass(frozen=True)
class Name:
    condition: Condition | None
    split: Split | None
    subject: frozenset[str]  # the other words, such as "pump" in pump_faulty
    is_numbered: bool
    may_mean_corrupt: bool

    @property
    def is_ordinary(self) -> bool:
        return all(map(ORDINARY.fullmatch, self.subject))


def parse_name(text: str) -> Name:
    """Words end at punctuation, digits and a change to upper case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text))
    words = re.findall(r"[^\W\d_]+", spaced.lower())
    conditions, splits, subject = set(), set(), set()
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if NORMAL.fullmatch(word):
            conditions.add(Condition.ANOMALOUS if before in NEGATIONS else Condition.NORMAL)
        elif any(kind.fullmatch(word) for kind in (ANOMALOUS, BAD, SUSPECT)):
            found = Condition.DOUBTFUL if SUSPECT.fullmatch(word) else Condition.ANOMALOUS
            conditions.add(Condition.NORMAL if before in NEGATIONS or after == "free" else found)
        elif named := {split for split, pattern in SPLITS.items() if pattern.fullmatch(word)}:
            splits |= named
        elif not FILLER.fullmatch(word):
            subject.add(word)
    if conditions:
        subject -= {*NEGATIONS, "free"}
    if Condition.ANOMALOUS in conditions:
        conditions.discard(Condition.DOUBTFUL)  # as in leak_fault
        if subject & RELATIVE_TIME:
            conditions = {Condition.DOUBTFUL}
    return Name(
        Condition.DOUBTFUL if len(conditions) > 1 else next(iter(conditions), None),
        splits.pop() if len(splits) == 1 else None,
        frozenset(subject),
        any(map(str.isdigit, text)),
        not any(map(ANOMALOUS.fullmatch, words)),
    )


def means_normal(label: str) -> bool:
    """For a label in a list: "normal", "OK" or "normal start-up", but not "louder than normal"."""
    name, text = parse_name(label), label.lower()
    if name.condition is Condition.NORMAL:
        return not name.subject or text.startswith("normal")
    return text in {"background", "ambient", "none", "nothing", "no event"}
