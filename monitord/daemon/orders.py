"""Questions that change a case. Each may be put twice, so each does nothing the second time."""

from monitord.daemon.questions import question
from monitord.daemon.service import Service

ORDER_SECONDS = 30.0
"""An order waits for the batch in hand, and then for a commit of its own."""


@question
async def close_case(service: Service, case: str) -> None:
    await service.amend(lambda processor: processor.close(case))


@question
async def erase_case(service: Service, case: str) -> None:
    await service.amend(lambda processor: processor.erase(case))
