"""LTLf straight from its definition, and random formulas, to hold the compiler against."""

from hypothesis import strategies as st

PREFIXES = ("!", "F", "G", "X", "WX")
INFIXES = ("U", "R", "W", "&", "|", "->", "<->")


def formulas(atoms, leaves=7):
    """Trees: a leaf is a string, and any other node is (operator, *operands)."""
    return st.recursive(
        st.sampled_from([*atoms, *atoms, "true", "false", "last"]),
        lambda inner: (
            st.tuples(st.sampled_from(PREFIXES), inner) | st.tuples(st.sampled_from(INFIXES), inner, inner)
        ),
        max_leaves=leaves,
    )


def traces(atoms, min_size=0, max_size=6):
    return st.lists(st.frozensets(st.sampled_from(atoms)), min_size=min_size, max_size=max_size)


def text(tree, prefix=""):
    match tree:
        case "true" | "false" | "last":
            return tree
        case (operator, p):
            return f"{operator} ({text(p, prefix)})"
        case (operator, p, q):
            return f"({text(p, prefix)}) {operator} ({text(q, prefix)})"
    return prefix + tree


def holds(tree, trace, at=0):
    """`p_ever` holds once `p` has."""
    match tree:
        case "true" | "false":
            return tree == "true"
        case "last":
            return at + 1 >= len(trace)
        case ("!", p):
            return not holds(p, trace, at)
        case ("X", p):
            return at + 1 < len(trace) and holds(p, trace, at + 1)
        case ("WX", p):
            return at + 1 >= len(trace) or holds(p, trace, at + 1)
        case ("F", p):
            return any(holds(p, trace, later) for later in range(at, len(trace)))
        case ("G", p):
            return all(holds(p, trace, later) for later in range(at, len(trace)))
        case ("U", p, q):
            return any(
                holds(q, trace, later) and all(holds(p, trace, before) for before in range(at, later))
                for later in range(at, len(trace))
            )
        case ("R", p, q):
            return not holds(("U", ("!", p), ("!", q)), trace, at)
        case ("W", p, q):
            return holds(("U", p, q), trace, at) or holds(("G", p), trace, at)
        case (operator, p, q):
            p, q = holds(p, trace, at), holds(q, trace, at)
            return {"&": p and q, "|": p or q, "->": q or not p, "<->": p == q}[operator]
    if tree.endswith("_ever"):
        return any(tree.removesuffix("_ever") in label for label in trace[: at + 1])
    return at < len(trace) and tree in trace[at]
