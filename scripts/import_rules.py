"""An import-linter contract: reach a package only through its `__init__`, and form no circle of modules."""

from graphlib import CycleError, TopologicalSorter

from importlinter import Contract, ContractCheck, output


def package_of(module):
    parts = module.split(".")
    return ".".join(parts[: 3 if parts[1:2] == ["worlds"] else 2])


class Packages(Contract):
    def check(self, graph, verbose):
        modules = {module for module in graph.modules if module.startswith("gridfolk.")}
        imports = {module: graph.find_modules_directly_imported_by(module) & modules for module in modules}
        problems = [
            f"{module} reaches into {imported}; export the name from {package_of(imported)}"
            for module in sorted(modules)
            for imported in sorted(imports[module])
            if package_of(imported) not in (imported, package_of(module), "gridfolk._base")
        ]
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            problems.append(f"these form a circle: {' <- '.join(error.args[1])}")
        return ContractCheck(kept=not problems, metadata={"problems": problems})

    def render_broken_contract(self, check):
        for problem in check.metadata["problems"]:
            output.print_error(problem)
