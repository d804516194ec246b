"""Statements and expressions. Each method here gives the value of one kind of node, or carries it out."""

import ast
import builtins
import operator
import sys
from collections.abc import Callable
from typing import Any

from gridfolk.plugins.compiler.attributes import Super
from gridfolk.plugins.compiler.containers import all_are, options_of
from gridfolk.plugins.compiler.scopes import Frame, Scopes
from gridfolk.plugins.compiler.sources import assigned_names
from gridfolk.plugins.compiler.state import Key, is_sole_reference
from gridfolk.plugins.compiler.values import (
    ABSENT,
    Generator,
    Number,
    Ref,
    Unsupported,
    is_known,
    is_table,
)
from gridfolk.plugins.compiler.watchers import files_of, is_only_appended_to
from gridfolk.plugins.compiler.writer import Case, Label

OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}


class Syntax(Scopes):
    def operate(self, function: Any, *operands: Any) -> Any:
        raise NotImplementedError

    def operate_in_place(self, function: Any, target: Any, operand: Any) -> Any:
        raise NotImplementedError

    def visit(self, node: Any) -> Any:
        handler = getattr(self, f"visit_{type(node).__name__}", None)
        with self.at(node):
            if handler is None:
                word = {"Yield": "yield", "YieldFrom": "yield", "ClassDef": "class"}.get(type(node).__name__)
                raise Unsupported(f"uses `{word or type(node).__name__.lower()}`, which is left to Python")
            value = handler(node)
            return value if isinstance(node, ast.Name | ast.stmt) else self.born(value, self.site)

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.visit(statement)

    def test(self, node: ast.expr) -> bool | Number:
        """An expression's truth alone, which is simpler than its value for `and` and `or`."""
        if isinstance(node, ast.BoolOp):
            return self.truth(self._short_circuit(node, self.test))
        return self.truth(self.visit(node))

    def negation(self, value: Any) -> bool | Number:
        truth = self.truth(value)
        return not truth if isinstance(truth, bool) else Number(f"(not {truth.code})", truth.types, 0, 1)

    def if_else(self, condition: bool | Number, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
        if isinstance(condition, bool):
            return first() if condition else second()
        frame = self.frame
        before, changed = dict(frame.bindings), {}

        def separately(run: Callable[[], Any]) -> Callable[[], Any]:
            def branch() -> Any:
                try:
                    return run()
                finally:
                    changed.update({n: b for n, b in frame.bindings.items() if b is not before.get(n)})
                    frame.bindings = dict(before)

            return branch

        try:
            return self.branches([condition.code], [separately(first), separately(second)])
        finally:
            frame.bindings.update(changed)

    # Statements

    def visit_Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)

    def visit_Pass(self, node: ast.Pass) -> None:
        pass

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self.assign(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.assign(node.target, self.visit(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Any) -> Any:
            return self.born(
                self.operate_in_place(OPERATORS[type(node.op)], old, self.visit(node.value)), self.site
            )

        match node.target:
            case ast.Name(id=name):
                self.bind(name, updated(self.look_up_name(name)))
            case ast.Attribute(value=part, attr=name):
                owner = self.visit(part)
                if (new := updated(old := self.present(self.attribute(owner, name)))) is not old:
                    self.set_attribute(owner, name, new)
            case ast.Subscript(value=part, slice=index):
                container, key = self.visit(part), self.visit(index)
                self.put(container, key, updated(self.born(self.get(container, key), (*self.site, "part"))))

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(id=name):
                self.bind(name, value)
            case ast.Attribute(value=owner, attr=name):
                self.set_attribute(self.visit(owner), name, value)
            case ast.Subscript(value=container, slice=key):
                self.put(self.visit(container), self.visit(key), value)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                stars = [place for place, part in enumerate(targets) if isinstance(part, ast.Starred)]
                parts = self.unpacked(value, None if stars else len(targets))
                for first in stars:
                    last = len(parts) - (len(targets) - first - 1)
                    parts[first:last] = (
                        [self.born(parts[first:last], self.site)] if last >= first else self.fail()
                    )
                for part, item in zip(targets, parts, strict=True):
                    self.assign(part.value if isinstance(part, ast.Starred) else part, item)

    def unpacked(self, value: Any, count: int | None = None) -> list[Any]:
        items = self.items(value)
        length = self.likely_length(value, items) if count is None else count
        if not isinstance(length, int):
            raise Unsupported("spreads out a list whose length varies")
        if count is not None:
            self.same_shape((items.length,), (count,))
        return [items.get(index) for index in range(length)]

    def visit_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Subscript):
                raise Unsupported("deletes a variable or an attribute")
            self.delete(self.visit(target.value), self.visit(target.slice))

    def visit_If(self, node: ast.If) -> None:
        self.if_else(self.test(node.test), lambda: self.run(node.body), lambda: self.run(node.orelse))

    def visit_For(self, node: ast.For) -> None:
        iterable, frame = self.visit(node.iter), self.frame

        def whole(end: Label) -> None:
            def turn(item: Any, again: Label) -> None:
                frame.loops.append((end, again))
                try:
                    self.assign(node.target, item)
                    self.run(node.body)
                finally:
                    frame.loops.pop()

            names = assigned_names(node.target, *node.body)
            self.loop(iterable, lambda item: self.labelled(lambda again: turn(item, again)), names)
            self.run(node.orelse)

        self.labelled(whole)

    def visit_With(self, node: ast.With) -> None:
        for context in (item.context_expr for item in node.items):
            if (
                not isinstance(context, ast.Call)
                or self.visit(context.func) not in self.objects.error_contexts
            ):
                raise Unsupported("uses `with`, which is left to Python")
        self.run(node.body)

    def visit_Break(self, node: ast.Break) -> None:
        self.jump(self.frame.loops[-1][0])

    def visit_Continue(self, node: ast.Continue) -> None:
        self.jump(self.frame.loops[-1][1])

    def visit_Return(self, node: ast.Return) -> None:
        self.give(None if node.value is None else self.visit(node.value))

    def give(self, value: Any) -> None:
        self.frame.results.append(case := Case([], value))
        self.block.append(case.body)
        self.jump(self.frame.end)

    def visit_Raise(self, node: ast.Raise) -> None:
        self.fail()

    def visit_Assert(self, node: ast.Assert) -> None:
        if not self.frame.is_users or not sys.flags.optimize:
            fails = self.negation(self.test(node.test))
            if isinstance(fails, Number):
                self.fail_if(fails.code)
            elif fails:
                self.fail()

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise Unsupported("decorates an inner function")
        self.bind(node.name, self.closure(node))

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            if alias.name not in sys.modules:
                raise Unsupported(f"imports {alias.name}; import it at the top of the file")
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            self.bind(alias.asname or name, sys.modules[name])

    # Expressions

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Name(self, node: ast.Name) -> Any:
        return self.look_up_name(node.id)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        if node.target.id not in self.frame.names:
            raise Unsupported("uses := in a comprehension")
        self.bind(node.target.id, value := self.visit(node.value))
        return value

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        return self.present(self.attribute(self.visit(node.value), node.attr))

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        return self.get(self.visit(node.value), self.visit(node.slice))

    def visit_Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.visit(part) for part in (node.lower, node.upper, node.step)))

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return self.operate(OPERATORS[type(node.op)], self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return self.negation(self.test(node.operand))
        return self.operate(OPERATORS[type(node.op)], self.visit(node.operand))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._short_circuit(node, self.visit)

    def _short_circuit(self, node: ast.BoolOp, evaluate: Callable[[Any], Any], start: int = 0) -> Any:
        value = evaluate(node.values[start])
        if start == len(node.values) - 1:
            return value
        value = self.variable(value) if isinstance(value, Number) else value
        runs = [lambda: self._short_circuit(node, evaluate, start + 1), lambda: value]
        return self.if_else(self.truth(value), *(runs if isinstance(node.op, ast.And) else runs[::-1]))

    def visit_Compare(self, node: ast.Compare) -> Any:
        def rest(left: Any, step: int) -> Any:
            right, sign = self.visit(node.comparators[step]), node.ops[step]
            if isinstance(sign, ast.Is | ast.IsNot | ast.In | ast.NotIn):
                is_identity = isinstance(sign, ast.Is | ast.IsNot)
                value = self.is_not(left, right) if is_identity else self.contains(right, left)
                value = self.negation(value) if isinstance(sign, ast.Is | ast.NotIn) else value
            else:
                value = self.operate(OPERATORS[type(sign)], left, right)
            if step == len(node.ops) - 1:
                return value
            return self.if_else(self.truth(value), lambda: rest(right, step + 1), lambda: value)

        return rest(self.visit(node.left), 0)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        return self.if_else(
            self.test(node.test), lambda: self.visit(node.body), lambda: self.visit(node.orelse)
        )

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        return self.closure(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        return self.tabulate(lambda *parts: "".join(parts), *map(self.visit, node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        value, style = self.visit(node.value), self.visit(node.format_spec) if node.format_spec else ""
        convert = {115: str, 114: repr, 97: ascii}.get(node.conversion, lambda plain: plain)
        return self.tabulate(lambda plain, spec: format(convert(plain), spec), self.for_text(value), style)

    def for_text(self, value: Any) -> Any:
        if isinstance(value, Number) and len(value.types) > 1:
            raise Unsupported("makes a text of a number whose type varies")
        if not is_table(value := self.enumerated(value)):
            raise Unsupported("makes a text of an object")
        return value

    def _spread(self, nodes: list[ast.expr]) -> list[Any]:
        parts: list[Any] = []
        for node in nodes:
            parts += (
                self.unpacked(self.visit(node.value)) if isinstance(node, ast.Starred) else [self.visit(node)]
            )
        return [self.variable(part) if isinstance(part, Number) else part for part in parts]

    def visit_Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._spread(node.elts))

    def visit_List(self, node: ast.List) -> Any:
        return self._spread(node.elts)

    def visit_Set(self, node: ast.Set) -> Any:
        return self.call(set, self._spread(node.elts))

    def visit_Dict(self, node: ast.Dict) -> Any:
        pairs = [
            (key and self.visit(key), self.visit(part))
            for key, part in zip(node.keys, node.values, strict=True)
        ]
        if all(node.keys) and all(is_known(key) for key, _ in pairs):
            return self.tabulate(dict, pairs)
        result = self.born({}, self.site)
        for key_node, (key, value) in zip(node.keys, pairs, strict=True):
            self.put(result, key, value) if key_node else self.call(self.attribute(result, "update"), value)
        return result

    def _comprehension(self, node: Any, add: Callable[[], Any], first: Any) -> None:
        targets = assigned_names(*(clause.target for clause in node.generators))

        def clause(depth: int) -> None:
            if depth == len(node.generators):
                return add()
            part = node.generators[depth]

            def filtered(tests: list[ast.expr]) -> None:
                if tests:
                    return self.if_else(self.test(tests[0]), lambda: filtered(tests[1:]), lambda: None)
                return clause(depth + 1)

            def turn(item: Any) -> None:
                self.assign(part.target, item)
                filtered(part.ifs)

            with self.at(part.target):
                return self.loop(self.visit(part.iter) if depth else first, turn, assigned_names(part.target))

        with self.entered(self.frame.inner(targets, self.site)):
            clause(0)

    def _collect(self, node: Any, empty: Any, add: Callable[[Any], Any]) -> Any:
        first, result = self.visit(node.generators[0].iter), self.born(empty, (*self.site, "growing"))
        self._comprehension(node, lambda: add(result), first)
        if isinstance(result, Ref):
            result.is_sealed = result.layout.is_list and result.is_full
        else:
            # It is born again complete, so that even in memory its length and keys are known.
            del self.births[id(result)]
        return result

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        return self._collect(
            node, [], lambda items: self.append(items, self.visit(node.elt), is_building=True)
        )

    def visit_SetComp(self, node: ast.SetComp) -> Any:
        return self._collect(node, set(), lambda members: self.put(members, self.visit(node.elt), None))

    def visit_DictComp(self, node: ast.DictComp) -> Any:
        return self._collect(
            node, {}, lambda table: self.put(table, self.visit(node.key), self.visit(node.value))
        )

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Generator:
        first, home, site = self.visit(node.generators[0].iter), self.frame, self.site

        def run(take: Callable[[Any], None]) -> None:
            taker = self.frame

            def add() -> None:
                item = self.visit(node.elt)
                with self.resumed(taker):
                    take(item)

            with self.resumed(home, site):
                self._comprehension(node, add, first)

        return Generator(run, self.region)

    def visit_Call(self, node: ast.Call) -> Any:
        if self._is_logging(node.func):
            self._spread(node.args)
            return None
        function = self.visit(node.func)
        arguments, keywords = self._spread(node.args), dict[str, Any]()
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            if keyword.arg is None and type(value) is not dict:
                raise Unsupported("spreads out a dict whose keys vary")
            keywords.update({keyword.arg: value} if keyword.arg else value)
        if function is builtins.super:
            return Super(*(arguments or self._own_class_and_self(self.frame)))
        return self.call(function, *arguments, **keywords)

    def _own_class_and_self(self, frame: Frame) -> tuple[Any, Any]:
        return self.look_up_name("__class__"), self.look_up_name(frame.function.__code__.co_varnames[0])

    def _is_logging(self, function: ast.expr) -> bool:
        """Whether this appends to a list that only a dense log would read."""
        match function:
            case ast.Attribute(attr="append", value=ast.Attribute(value=ast.Name(id=owner), attr=name)):
                holder = options_of(self.look_up_name(owner))[0]
                group = self.state.names.get(id(holder), (None,))[0]
                if group is None or not all_are(getattr(holder, "__dict__", {}).get(name, ABSENT), list):
                    return False
                classes = {type(one) for members in self.state.template.values() for one in members}
                files, readers = files_of([*classes, *self.objects.other_plugins]), self.objects.log_readers
                is_private = is_sole_reference(vars(holder), name)
                if readers and is_private and is_only_appended_to(type(holder), name, files, readers):
                    self.logs.add(Key(group, name))
                    return True
        return False
