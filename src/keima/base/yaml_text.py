"""Parsing the YAML that users write, such as recipes and the values of `--set`."""

from typing import Any

import yaml

_MOST_VALUES, _DEEPEST = 100_000, 50


def parse_yaml(text: str | bytes) -> Any:
    """Parse one YAML document. Raise ValueError, with a one-line message, if it is not valid.

    A key that is given twice is refused, since PyYAML would drop its first value in silence. So are
    aliases that contain themselves, or that expand to more values than any recipe has.
    """
    try:
        _check_nesting(text)
        if not (document := (loader := yaml.CSafeLoader(text)).get_single_node()):
            return None
        _check(document)
        return loader.construct_document(document)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def _check_nesting(text: str | bytes) -> None:
    """Refuse deep nesting before the parser's recursion can overflow the stack."""
    depth = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
            raise ValueError("it is nested too deeply")


def _check(document: yaml.Node) -> None:
    """Visit every value of a document, including those that aliases repeat."""
    waiting, count = [(document, 0)], 1
    while waiting:
        node, depth = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        if depth > _DEEPEST:
            raise ValueError("it is nested too deeply, or an anchor contains itself")
        children = node.value
        if isinstance(node, yaml.MappingNode):
            children = [part for pair in node.value for part in pair]
            _check_keys(children[::2])
        if (count := count + len(children)) > _MOST_VALUES:
            raise ValueError(f"with its aliases expanded, it has over {_MOST_VALUES:,} values")
        waiting += [(child, depth + 1) for child in children]


def _check_keys(keys: list[yaml.Node]) -> None:
    lines: dict[str, int] = {}
    for key in keys:
        if isinstance(key, yaml.ScalarNode) and key.value != "<<":
            line = key.start_mark.line + 1
            if key.value in lines:
                where = f"on lines {lines[key.value]} and {line}"
                raise ValueError(f"the key {key.value!r:.80} is given twice, {where}")
            lines[key.value] = line
