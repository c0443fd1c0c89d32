"""Messages as an engine's batches, alike for the daemon and for `Monitor`."""

from collections.abc import Sequence

from monitord.events.messages.decoder import Decoded, Decoder
from monitord.events.messages.mapping import Fields
from monitord.events.messages.translation import EventDecoder
from monitord.model import Columns, Model
from monitord.predictors.base.rules import Rules

Raw = Sequence[bytes | None]


class Decoders:
    def __init__(
        self, model: Model, rules: Rules, fields: Fields | None = None, plugin: EventDecoder | None = None
    ) -> None:
        # A field that merely has this name may be a type code, and would drop events that are no retries.
        mapped = "event_id" if fields and "event_id" in fields else None
        columns = rules.columns(model).replace(event_id=rules.event_id or model.columns.event_id or mapped)
        self.events = Decoder(columns, plugin=plugin, fields=fields)
        self._cases = Decoder(Columns(case=columns.case), plugin=plugin, fields=fields)

    def rejected_cases(self, decoded: Decoded, values: Raw, keys: Raw | None) -> list[tuple[int, str]]:
        """For each rejected message that names a case: how many events of the batch come before it, and the case."""
        positions = [each.position for each in decoded.rejected]
        if not positions:
            return []
        named = self._cases.decode([values[at] for at in positions], keys and [keys[at] for at in positions])
        places = decoded.accepted.searchsorted([positions[each] for each in named.accepted])
        return list(zip(places.tolist(), named.batch["case"], strict=True))
