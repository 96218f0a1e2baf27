"""The agent's plan and task list, as the hosts' planning tools record them."""

import re

import msgspec

from chapterhouse.hosts.model import Block

_LISTING_TOOLS = frozenset({"todo_write", "TodoWrite", "update_plan"})
_WRITING_TOOLS = frozenset({"exit_plan_mode", "ExitPlanMode"})
PLANNING_TOOLS = _LISTING_TOOLS | _WRITING_TOOLS | {"TaskCreate", "TaskUpdate"}
_TASK = re.compile(r"(\w+\[\d+\])\.(?:content|step)")


class Plan(msgspec.Struct, frozen=True):
    text: str = ""
    tasks: tuple[tuple[str, str], ...] = ()
    """Each task's status and text."""

    def after(self, call: Block) -> "Plan":
        """The plan as a call of one of the planning tools leaves it."""
        fields = dict(call.arguments)
        if call.name in _WRITING_TOOLS:
            return Plan(fields.get("plan", ""), self.tasks)
        tasks = list(self.tasks)
        if call.name in _LISTING_TOOLS:
            named = filter(None, map(_TASK.fullmatch, fields))
            tasks = [(fields.get(f"{task[1]}.status", "pending"), fields[task[0]]) for task in named]
        elif call.name == "TaskCreate":
            tasks.append(("pending", fields.get("subject", "")))
        elif (number := fields.get("taskId", "")) in map(str, range(1, len(tasks) + 1)):
            status, text = tasks[int(number) - 1]
            tasks[int(number) - 1] = (fields.get("status", status), fields.get("subject", text))
        return Plan(self.text, tuple(tasks))

    def __str__(self) -> str:
        tasks = "\n".join(f"- [{status}] {text}" for status, text in self.tasks if status != "deleted")
        return "\n\n".join(filter(None, [tasks, self.text]))
