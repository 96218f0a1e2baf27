"""Sync from inside dsh: the gate before a pull or a push, and what follows one in the live sessions."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from chapterhouse.agent import activity, tools
from chapterhouse.agent.dsh.protocol import Event, Gate, Place, Reply, Request
from chapterhouse.base.errors import RefusedError
from chapterhouse.sync.reports import SyncReport
from chapterhouse.workspace.sync import Sync

_CHANNELS = {"auto": ["user_questions", "approval"], "user_questions": ["user_questions"], "approval": ["approval"]}


def before(caller: tools.Caller, request: Request, direction: tools.Direction) -> Reply:
    home = caller.workspace.home
    channels = [name for name in _CHANNELS[Sync(home).settings.confirm_via] if request.in_turn or name != "approval"]
    if not channels:
        hint = "Use user questions: `chapters config sync.confirm_via user_questions`."
        raise RefusedError("Approval needs an open turn, so nothing was changed.", hint)
    plan = tools.plan_sync(caller, direction)
    if not plan.sessions:
        return _told(home, request, plan)
    question = f"{direction.capitalize()} {plan.summary()}?"
    return Reply(gate=Gate(question, str(plan), f"sync_{direction}", channels, plan))


def after(caller: tools.Caller, request: Request) -> Reply:
    plan = msgspec.convert(request.plan, SyncReport)
    if request.answer is None:
        between = "" if request.in_turn else "Between turns only user questions can ask, and this profile has none. "
        hint = f"{between}Run `chapters sync {plan.operation}` in a terminal."
        raise RefusedError("Nobody is there to confirm, so nothing was changed.", hint)
    if not request.answer:
        raise RefusedError("The user did not confirm, so nothing was changed.")
    return _told(caller.workspace.home, request, tools.apply_sync(caller, plan))


def _told(home: Path, request: Request, report: SyncReport) -> Reply:
    reply = aftermath(str(home), request, [report])
    reply.text, reply.failed = "\n".join(filter(None, [tools.told(report), reply.text])), not report.ok
    return reply


def aftermath(home: str, request: Request, reports: Sequence[SyncReport]) -> Reply:
    """Record what moved in the caller's log. Open each new conflict of a live session, once no turn is running."""
    reply, sync = Reply(), Sync(home)
    for report in reports:
        if report.applied and report.sessions and request.session:
            data = {"head": report.head, "sessions": len(report.sessions)}
            reply.events.append(Event(request.session, f"sync/{report.operation}", data))
    live = {place.session: place for place in request.live}
    for fork in sync.forks() if reports and live else ():
        if fork.host != "dsh" or fork.session not in live:
            continue
        note = activity.of_session(f"{fork.session} {fork.device}")
        seen, child = activity.get(home, "conflicts", note), None
        if seen != "opened" and not live[fork.session].in_turn:
            opened = sync.open_fork(f"{fork.session}/{fork.name}")
            child = opened.session
            reply.opened.append(Place(child, opened.folder))
            reply.text += f"{fork.session} went another way on another device. That history is now session {child}.\n"
        if child or not seen:
            activity.put(home, "conflicts", note, "opened" if child else "told")
            reply.events.append(Event(fork.session, "sync/conflict", {"device": fork.device, "child": child}))
    return reply
