"""The driver's stages as a batch's passes."""

import itertools
from collections.abc import Sequence
from typing import Any

from gridfolk._base.errors import PluginError
from gridfolk.engine import Array, Arrays, Pass, Rows, as_rows
from gridfolk.plugins import PluginPass, Program, failure
from gridfolk.worlds.economy.api.module import Route, home_of
from gridfolk.worlds.economy.runtime.calls import KernelPlan
from gridfolk.worlds.economy.runtime.driver import Stage, modules_of, plan_of_stages
from gridfolk.worlds.economy.runtime.instances import Instances


def passes_of(stages: Sequence[Stage], instances: Instances) -> list[Pass]:
    """Neighbouring Python methods share a pass, so that a world's objects are brought up to date once."""
    passes: list[Pass] = []
    for route, neighbours in itertools.groupby(stages, key=lambda stage: stage.route):
        if route is Route.BATCH:
            passes += [
                (ArrayPass if stage.built_in else MethodPass)([stage], instances) for stage in neighbours
            ]
        else:
            passes.append((ArrayPass if route is Route.KERNELS else MethodPass)(list(neighbours), instances))
        instances.per_world |= route is Route.PYTHON
    instances.whole_health &= all(_keeps_health_whole(stage, instances.prototype) for stage in stages)
    return passes


def _keeps_health_whole(stage: Stage, env: Any) -> bool:
    """A class that overrides the method does not inherit the promise."""
    module, names = modules_of(env)[stage.module], (stage.method, f"{stage.method}_batch")
    return stage.built_in or (
        module.whole_health and issubclass(home_of(module, "whole_health"), home_of(module, *names))
    )


def name_of(stage: Stage, env: Any) -> str:
    suffix = "" if stage.route is Route.PYTHON else f"_{stage.route.name.lower()}"
    return f"{type(modules_of(env)[stage.module]).__name__}.{stage.method}{suffix}"


def run_stages(stages: Sequence[Stage], instances: Instances, arrays: Arrays, row: int) -> None:
    """Plain methods in Python, for one world."""
    modules = modules_of(env := instances.view(arrays, row))
    for stage in stages:
        try:
            stage.run(modules[stage.module], arrays, row)
        except PluginError:
            raise
        except (Exception, SystemExit) as error:
            method = getattr(modules[stage.module], stage.method)
            raise failure(method, error, env._driver.agents, name_of(stage, env)) from error
    instances.release(row)


class ArrayPass:
    """Kernels as one chain, or one built-in batch method."""

    thread_safe = True

    def __init__(self, stages: Sequence[Stage], instances: Instances) -> None:
        self._stages, self._instances = stages, instances
        self._plans: dict[int, KernelPlan] = {}
        self.__name__ = " + ".join(name_of(stage, instances.prototype) for stage in stages)

    def __call__(self, arrays: Arrays, rows: Rows) -> None:
        first = self._stages[0]
        for env, chosen in self._instances.by_settings(rows):
            if first.route is Route.BATCH:
                first.run(modules_of(env)[first.module], arrays, chosen)
                continue
            if id(env) not in self._plans:
                self._plans[id(env)] = plan_of_stages(self._stages, env, arrays)
            self._plans[id(env)](chosen)


class MethodPass(PluginPass):
    """Users' Python methods, world by world, or one of their batch methods. An instance is a scenario."""

    def __init__(self, stages: Sequence[Stage], instances: Instances) -> None:
        super().__init__(lambda: instances.prototype, instances.view)
        self.stages, self._economy = stages, instances
        first, batched = stages[0], stages[0].route is Route.BATCH
        module = modules_of(instances.prototype)[first.module]
        self._names = [name_of(stage, instances.prototype) for stage in stages]
        name = " + ".join(self._names)
        self.choose_route(
            getattr(module, first.method + "_batch" * batched), batched, module.thread_safe, name
        )

    def prepare(self, count: int) -> None:
        self.instances = self._economy.envs if not self.batched else [self._economy.prototype]

    def start_compiling(self, arrays: Arrays) -> Program | None:
        self.program = None if self.batched else self._economy.compile(arrays)
        return self.program

    def python_name(self) -> str:
        if (program := self.program) is None:
            return self.__name__
        return " + ".join(
            name for name in self._names if not (name in program.methods and program.is_compiled(name))
        )

    def __call__(self, arrays: Arrays, rows: Rows) -> None:
        # The runner hands out read-only arrays, and an economy's methods write.
        self._arrays, program = arrays, self._economy.program
        if self.batched:
            return super().__call__(arrays, rows)
        waiting: list[Stage] = []
        for stage, name in zip(self.stages, self._names, strict=True):
            if program is not None and name in program.methods and program.takes(name):
                self._run_in_python(waiting, rows)
                program.run(name, rows)
            else:
                waiting.append(stage)
        return self._run_in_python(waiting, rows)

    def _run_in_python(self, stages: list[Stage], rows: Rows) -> None:
        for row in rows.tolist() if stages else ():
            run_stages(stages, self._economy, self._arrays, row)
        stages.clear()

    def call_one(self, instance: Any, env: Any) -> None:
        raise NotImplementedError("`run_stages` makes these calls")

    def call_batch(self, instance: Any, state: Arrays, rows: Rows) -> Any:
        for env, chosen in self._economy.by_settings(as_rows(rows)):
            self.stages[0].run(modules_of(env)[self.stages[0].module], self._arrays, chosen)

    def store(self, arrays: Arrays, rows: Rows, values: Array) -> None:
        arrays.map_edited[rows] = True
