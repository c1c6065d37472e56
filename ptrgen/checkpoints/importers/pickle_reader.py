"""Parses a pickle into plain data, without executing it.

Python's unpickler imports and calls whatever a file names. Here each call becomes a record of its
name and arguments, so a file cannot execute code, and the program that wrote it need not be
installed.
"""

import pickletools
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

# The exceptions that a corrupt pickle can raise, here and in code that inspects its content.
READ_ERRORS = (ValueError, LookupError, TypeError, AttributeError, OverflowError)

_MAX_OPCODES = 20_000_000  # a vocabulary with the counts of a million words has 4 million
_LITERAL_OPCODES = {
    "INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT", "NONE",
    "UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINBYTES", "SHORT_BINBYTES",
}  # fmt: skip
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


@dataclass(eq=False, repr=False, slots=True)
class PickledObject:
    """A placeholder for an object, class or function that is never imported or instantiated."""

    name: str  # such as "argparse.Namespace"
    arguments: tuple[Any, ...] = ()
    state: Any = None  # usually its attributes
    entries: dict[str, Any] = field(default_factory=dict)  # for a dict subclass
    items: list[Any] = field(default_factory=list)  # for a list subclass

    def __repr__(self) -> str:
        return f"<{self.name[:80]}>"


@dataclass
class ParsedPickle:
    content: Any = None
    # Ids of data that is stored outside the pickle. Each also replaces that data in `content`.
    persistent_ids: list[Any] = field(default_factory=list)
    from_python2: bool = False


def get_fields(value: object) -> dict[str, Any]:
    """Return the entries of a dict or the attributes of an object; `{}` for any other value."""
    if not isinstance(value, PickledObject):
        return value if isinstance(value, dict) else {}
    if value.name != "collections.OrderedDict":
        return value.state if isinstance(value.state, dict) else value.entries
    if value.arguments:  # Python 2 stores a list of pairs
        return {key: item for key, item in value.arguments[0] if isinstance(key, str)}
    return value.entries


def get_elements(value: object) -> Sequence[Any]:
    """Return the items of a list, tuple or set; `()` for any other value."""
    if isinstance(value, PickledObject) and value.name.endswith(".set") and value.arguments:
        value = value.arguments[0]
    return value if isinstance(value, list | tuple) else ()


def parse_pickle(file: Any) -> ParsedPickle:
    """Parse the next pickle in `file`.

    `file` must be in memory or memory-mapped, so that a corrupt length cannot allocate more than
    the file's size.
    """
    result, stack, marks, memo = ParsedPickle(), list[Any](), list[int](), dict[Any, Any]()

    def pop_items(start: int) -> list[Any]:
        popped = stack[start:]
        del stack[start:]
        return popped

    for opcode, argument, _ in islice(pickletools.genops(file), _MAX_OPCODES):
        match name := opcode.name:
            case "BINPUT" | "LONG_BINPUT":
                memo[argument] = stack[-1]
            case _ if name in _LITERAL_OPCODES:
                stack.append(argument)
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "MEMOIZE":
                memo[len(memo)] = stack[-1]
            case "BINSTRING" | "SHORT_BINSTRING":
                result.from_python2 = True
                stack.append(str(argument).encode("latin-1").decode(errors="replace"))
            case "NEWTRUE" | "NEWFALSE":
                stack.append(name == "NEWTRUE")
            case "MARK":
                marks.append(len(stack))
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "EMPTY_DICT":
                stack.append({})
            case _ if name in _TUPLE_SIZES:
                stack.append(tuple(pop_items(len(stack) - _TUPLE_SIZES[name])))
            case "TUPLE" | "FROZENSET":
                stack.append(tuple(pop_items(marks.pop())))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = pop_items(-1 if name == "APPEND" else marks.pop())
                (stack[-1].items if isinstance(stack[-1], PickledObject) else stack[-1]).extend(
                    items
                )
            case "SETITEM" | "SETITEMS":
                items = pop_items(-2 if name == "SETITEM" else marks.pop())
                entries = stack[-1].entries if isinstance(stack[-1], PickledObject) else stack[-1]
                # Only string keys are kept: hashing a nested tuple can take exponential time.
                pairs = zip(items[::2], items[1::2], strict=True)
                entries.update((key, item) for key, item in pairs if isinstance(key, str))
            case "GLOBAL":
                stack.append(PickledObject(str(argument).replace(" ", ".")))
            case "STACK_GLOBAL":
                stack.append(PickledObject(".".join(part[:200] for part in pop_items(-2))))
            case "REDUCE" | "NEWOBJ":
                callee, arguments = pop_items(-2)
                if not isinstance(arguments, tuple):
                    raise ValueError(f"the arguments of {name} are not a tuple")
                stack.append(PickledObject(callee.name, arguments))
            case "OBJ":  # an instance of a Python 2 old-style class
                callee, *arguments = pop_items(marks.pop())
                stack.append(PickledObject(callee.name, tuple(arguments)))
            case "BUILD":
                state = stack.pop()
                stack[-1].state = state
            case "BINPERSID":
                result.persistent_ids.append(stack[-1])
            case "POP":
                stack.pop()
            case "POP_MARK":
                pop_items(marks.pop())
            case "STOP":
                result.content = stack.pop()
                return result
            case "PROTO" | "FRAME":
                pass
            case _:
                raise ValueError(f"torch.save does not write the opcode {name}")
    raise ValueError(f"no STOP opcode within {_MAX_OPCODES:,} opcodes")
