"""Whether each file is normal, and whether it is for testing, going by the names in its path."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from audioanom.data.names import Condition, Name, Split, parse_name
from audioanom.errors import AudioanomError


@dataclass(frozen=True)
class Role:
    condition: Condition | None = None
    split: Split | None = None
    source: Path | None = None  # the folder or file whose name gave the condition
    is_explicit: bool = False  # the name holds the condition and no other word


def roles_by_name(root: Path, audio: Sequence[Path]) -> dict[Path, Role]:
    chains = {path: [*reversed(path.relative_to(root).parents[:-1])] for path in audio}
    folders = {root / folder for chain in chains.values() for folder in chain}
    roles = _roles({path: parse_name(path.name) for path in folders}, are_files=False)
    stems = {path: parse_name(path.stem) for path in audio}
    roles |= _roles(stems, are_files=True)

    # A doubtful name that all the files share, such as fault_study/, sets none of them apart.
    shared = Path(os.path.commonpath(audio))
    common = [shared, *shared.parents]
    if len({(name.condition, name.subject) for name in stems.values()}) == 1:
        common += audio
    for path in common:
        if path in roles and roles[path].condition is Condition.DOUBTFUL:
            roles[path] = Role(split=roles[path].split)

    root_name = parse_name(root.name)
    is_normal_root = root_name.condition is Condition.NORMAL and not root_name.subject
    return {
        path: _combined([*(roles[root / one] for one in chain), roles[path]], is_normal_root)
        for path, chain in chains.items()
    }


def _roles(names: Mapping[Path, Name], are_files: bool) -> dict[Path, Role]:
    """Each name is read with its siblings: pump_ng is a label only beside pump_ok or ok."""
    siblings: dict[Path, set[tuple[Condition | Split | None, frozenset[str]]]] = defaultdict(set)
    spellings = defaultdict(set)
    for path, name in names.items():
        siblings[path.parent] |= {(name.condition, name.subject), (name.split, name.subject)}
        spellings[path.parent].add(path.name)
    roles = {}
    for path, name in names.items():
        beside, condition = siblings[path.parent], name.condition
        is_beside_normal = (Condition.NORMAL, frozenset()) in beside
        is_explicit = not name.subject and condition in (Condition.NORMAL, Condition.ANOMALOUS)
        if condition is Condition.ANOMALOUS:
            is_explicit &= not (are_files and name.may_mean_corrupt)
            if not (is_explicit or is_beside_normal or (Condition.NORMAL, name.subject) in beside):
                condition = Condition.DOUBTFUL
        elif condition is None and not name.split:
            is_class_number = path.name == "1" and spellings[path.parent] == {"0", "1"}
            if is_class_number or (is_beside_normal and not name.is_ordinary):
                condition = Condition.DOUBTFUL
        # Alone, test_rig/, test_2/ and train.wav are not splits.
        is_bare = not (are_files or name.subject or name.is_numbered)
        is_paired = all((split, name.subject) in beside for split in Split)
        roles[path] = Role(
            condition, name.split if is_bare or is_paired else None, path, is_explicit
        )
    return roles


def _combined(chain: Sequence[Role], is_normal_root: bool) -> Role:
    """An explicit name settles the others in a path. Failing that, the least safe one counts."""
    splits = {role.split for role in chain}
    split = next((one for one in (Split.TEST, Split.TRAIN) if one in splits), None)
    explicit = {role.condition: role.source for role in chain if role.is_explicit}
    if len(explicit) > 1:
        raise AudioanomError(
            f"{chain[-1].source} is named both normal and anomalous; move or rename it"
        )
    named = explicit or {role.condition: role.source for role in reversed(chain)}
    if is_normal_root:
        named.pop(Condition.DOUBTFUL, None)
    for condition in (Condition.ANOMALOUS, Condition.DOUBTFUL, Condition.NORMAL):
        if condition in named:
            return Role(condition, split, named[condition])
    return Role(split=split)
