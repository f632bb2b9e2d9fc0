"""A hierarchy as Python source. Names and values enter it only through `repr`."""

from dataclasses import dataclass, field


@dataclass
class Draft:
    summary: str
    lines: list[str] = field(default_factory=list)
    children: list[str] = field(default_factory=list)  # the root's
    fixes: list[list[str]] = field(default_factory=list)  # more children to try, if it costs reward

    def task(self, name: str, children: str, **functions: str | None) -> str:
        """Add a task, and give the variable that holds it."""
        variable = f"task_{1 + sum(line.startswith('task_') for line in self.lines)}"
        self.lines.append(f"{variable} = {call('Task', repr(name), children, **functions)}")
        return variable

    def source(self) -> str:
        root = [
            "root = hq.Task(",
            "    'root',",
            "    [",
            *(f"        {child}," for child in self.children),
            "    ],",
            ")",
        ]
        return "\n".join(["import hierarq as hq", "", *self.lines, *[""] * bool(self.lines), *root, ""])


def call(kind: str, *arguments: str, **keywords: str | None) -> str:
    given = [f"{name}={text}" for name, text in keywords.items() if text not in (None, "lambda: True")]
    return f"hq.{kind}({', '.join([*arguments, *given])})" if given or kind == "Task" else arguments[0]
