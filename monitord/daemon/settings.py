"""What an operator can set. Flags override the environment, which overrides the file."""

import ipaddress
import tomllib
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, InitSettingsSource, PydanticBaseSettingsSource, SettingsError

from monitord.engine import Rules
from monitord.errors import InputError, explain, unknown
from monitord.events.columns.choice import Wishes
from monitord.events.messages.envelopes import HEADER, KEY, RECORD, TIMESTAMP, is_outside

DEFAULT_LISTEN = "127.0.0.1:9464"
DEFAULT_MODEL = Path("monitord.model")
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
BaseUrl = Annotated[str, Field(pattern=r"^https?://[^/@\s?#]+(/[^\s?#]*)?$")]
Start = Literal["earliest", "latest"] | datetime


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class KafkaSettings(Section):
    brokers: str | None = None
    topic: TopicName = "events"
    topics: tuple[TopicName, ...] = ()
    repartition: bool = False
    start: Start = "earliest"
    retention_seconds: int = Field(default=604_800, ge=60, le=10**12)
    replication_factor: int | None = Field(default=None, ge=1, lt=2**15)
    min_insync_replicas: int | None = Field(default=None, ge=1, lt=2**15)
    output_topic: TopicName | None = None
    deviations_topic: TopicName | None = None
    parked_topic: TopicName | None = None
    changelog_topic: TopicName | None = None
    control_topic: TopicName | None = None
    questions_topic: TopicName | None = None
    group: str = Field(default="monitord", min_length=1)
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "snappy"
    commit_seconds: float = Field(default=0.025, ge=0, le=5)
    batch_records: int = Field(default=100_000, ge=1)
    session_seconds: float = Field(default=10, ge=1)
    warm_up_seconds: float | None = Field(default=None, ge=0)
    tls: bool = False
    ca_file: Path | None = None
    certificate_file: Path | None = None
    key_file: Path | None = None
    sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    token_file: Path | None = None

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.topics)) or (self.topic,)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.ca_file or self.certificate_file) and "tls" not in self.model_fields_set:
            raise ValueError("certificates need tls = true")
        if self.sasl == "OAUTHBEARER":
            if not self.token_file:
                raise ValueError("OAUTHBEARER needs token_file")
        elif self.sasl and not (self.username and (self.password or self.password_file)):
            raise ValueError(f"{self.sasl} needs username, and password_file or MONITORD_KAFKA__PASSWORD")
        return self

    @field_validator("start", mode="before")
    @classmethod
    def _moment(cls, start: object) -> object:
        if start in ("earliest", "latest"):
            return start
        try:
            moment = datetime.fromisoformat(start.isoformat() if isinstance(start, date) else str(start))
        except ValueError:
            raise ValueError("give earliest, latest, or a time such as 2025-01-31T08:00:00Z") from None
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

    @field_validator("brokers")
    @classmethod
    def _addresses(cls, brokers: str | None) -> str | None:
        for address in [] if brokers is None else brokers.split(","):
            split_address(address)
        return brokers


class MessageSettings(Section):
    fields: dict[str, str] = {}
    schema_registry: BaseUrl | None = None
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    ca_file: Path | None = None

    @property
    def outside(self) -> tuple[str, ...]:
        """The sources that are not in a record's value."""
        return tuple(filter(is_outside, self.fields.values()))

    @field_validator("fields")
    @classmethod
    def _sources(cls, fields: dict[str, str]) -> dict[str, str]:
        for source in fields.values():
            if source in ("", HEADER) or (source.startswith(RECORD) and source not in (KEY, TIMESTAMP)):
                raise ValueError(f"{source!r} is not a path, {HEADER}NAME, {KEY} or {TIMESTAMP}")
        return fields

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.username) != bool(self.password or self.password_file):
            raise ValueError("give username together with password_file or MONITORD_MESSAGES__PASSWORD")
        return self


class CalibrationSettings(Section):
    enabled: bool = True
    every_seconds: float = Field(default=3600, gt=0)


class RetrainSettings(Section):
    on_drift: bool = True
    every_seconds: float | None = Field(default=None, gt=0)
    promote: Literal["manual", "auto"] = "manual"
    method: str | None = None
    fewest_cases: int = Field(default=100, ge=10)
    most_events: int = Field(default=200_000, ge=100)
    retry_seconds: float = Field(default=60, gt=0)
    shadow_seconds: float = Field(default=3600, gt=0)
    timeout_seconds: float = Field(default=1800, gt=0)
    memory_bytes: int = Field(default=4 * 2**30, ge=2**20)
    keep_models: int = Field(default=3, ge=1)
    columns: Wishes = Wishes()


class AlertSettings(Section):
    alertmanagers: tuple[BaseUrl, ...] = ()
    external_url: BaseUrl | None = None
    username: str | None = Field(default=None, pattern="^[^:]+$")
    password: SecretStr | None = None
    password_file: Path | None = None
    token: SecretStr | None = None
    token_file: Path | None = None
    ca_file: Path | None = None
    certificate_file: Path | None = None
    key_file: Path | None = None
    severity: dict[str, Literal["critical", "warning", "info", "none"]] = {}
    backfill_seconds: float = Field(default=900, gt=0, le=1e10)
    settle_seconds: float = Field(default=30, ge=0)
    hold_seconds: float = Field(default=3600, gt=0)
    shortest_seconds: float = Field(default=120, ge=0)
    per_minute: int = Field(default=20, ge=0)
    resend_seconds: float = Field(default=60, gt=0, le=86_400)
    timeout_seconds: float = Field(default=10, gt=0, le=3600)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.username) != bool(self.password or self.password_file):
            raise ValueError("give username together with password_file or MONITORD_ALERTS__PASSWORD")
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs certificate_file")
        plain = [url for url in self.alertmanagers if url.startswith("http:")]
        if plain and (self.ca_file or self.certificate_file):
            raise ValueError(f"certificates need https, but alertmanagers has {plain[0]}")
        return self


class LocalSettings(Section):
    keep_estimates: int = Field(default=1_000_000, ge=1)
    keep_parked: int = Field(default=10_000, ge=1)


class HistorySettings(Section):
    enabled: bool = True
    keep_seconds: float = Field(default=30 * 86_400, gt=0)
    keep_bytes: int = Field(default=2**30, ge=2**20)


class HttpSettings(Section):
    token: SecretStr | None = Field(default=None, min_length=1)
    token_file: Path | None = None
    max_request_bytes: int = Field(default=32 * 2**20, ge=1)

    def read_token(self) -> str | None:
        return read_secret("http.token_file", self.token_file, self.token)


class LogSettings(Section):
    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["auto", "json", "text"] = "auto"


class ProcessSettings(Section):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")
    model: Path | None = None
    topic: TopicName | None = None
    output_topic: TopicName | None = None
    changelog_topic: TopicName | None = None
    topics: tuple[TopicName, ...] | None = None
    repartition: bool | None = None
    cases: Rules = Rules()
    messages: MessageSettings = MessageSettings()


class Settings(BaseSettings, env_prefix="MONITORD_", env_nested_delimiter="__", extra="forbid", frozen=True):
    """config.example.toml explains each setting."""

    model: Path = DEFAULT_MODEL
    processes: tuple[ProcessSettings, ...] = ()
    process: str | None = None
    listen: str = DEFAULT_LISTEN
    state_dir: Path = Path("monitord-state")
    midway: bool = False
    decoder: str | None = None
    workers: int = Field(default=1, ge=1, le=256)
    cases: Rules = Rules()
    calibration: CalibrationSettings = CalibrationSettings()
    retrain: RetrainSettings = RetrainSettings()
    kafka: KafkaSettings = KafkaSettings()
    messages: MessageSettings = MessageSettings()
    local: LocalSettings = LocalSettings()
    history: HistorySettings = HistorySettings()
    http: HttpSettings = HttpSettings()
    log: LogSettings = LogSettings()
    alerts: AlertSettings = AlertSettings()
    plugins: dict[str, dict[str, Any]] = {}

    @field_validator("listen")
    @classmethod
    def _address(cls, listen: str) -> str:
        split_address(listen)
        return listen

    @field_validator("processes")
    @classmethod
    def _distinct(cls, processes: tuple[ProcessSettings, ...]) -> tuple[ProcessSettings, ...]:
        for names in [each.name for each in processes], [each.topic or each.name for each in processes]:
            if len(set(names)) < len(names):
                raise ValueError("each needs a name and a topic of its own")
        return processes

    def require_broker_for_workers(self) -> None:
        if self.workers > 1 and not self.kafka.brokers:
            raise InputError("--workers needs --kafka HOST:PORT")

    def each_process(self) -> list["Settings"]:
        """For each process, the settings of a daemon that has only that one."""
        return [self._only(process) for process in self.processes] or [self]

    def of_process(self, name: str | None) -> "Settings":
        """Those of the only process, or of the one so named."""
        named = {each.process or "": each for each in self.each_process()}
        if name is None and len(named) > 1:
            raise InputError(f"add --process NAME, one of {', '.join(named)}")
        if name is not None and self.processes and name not in named:
            raise InputError(unknown("process", name, named))
        return named.get(name or "", next(iter(named.values())))

    def _only(self, process: ProcessSettings) -> "Settings":
        name = process.name
        own = process.model_dump(exclude={"name", "model", "cases", "messages"}, exclude_none=True)
        kafka = {"topic": name, "group": f"{self.kafka.group}.{name}"} | own
        shared = {key: value for key, value in self.kafka if "topic" not in key}
        return self.model_copy(
            update={
                "processes": (),
                "process": name,
                "state_dir": self.state_dir / name,
                "cases": Rules(**dict(self.cases) | _set_in(process.cases)),
                "messages": self.messages.model_copy(update=_set_in(process.messages)),
                "kafka": KafkaSettings(**shared | kafka),
                **({"model": process.model} if process.model else {}),
            }
        )


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """`flags` are nested like the file. One that is None was not given."""
    stored = _read(file) if file else {}

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(
            cls, settings_cls: type[BaseSettings], *unnamed: Any, **sources: Any
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return sources["init_settings"], sources["env_settings"], InitSettingsSource(settings_cls, stored)

    try:
        layered = Layered(**_given(flags))
    except ValidationError as error:
        complaint = explain(error).replace("Extra inputs are not permitted", "no such setting")
        raise InputError(f"bad settings: {complaint}") from error
    except SettingsError as error:
        raise InputError(f"bad settings in the environment: {error}") from error
    # A local class could not be sent to a worker's process.
    return Settings.model_construct(layered.model_fields_set, **dict(layered))


def read_secret(setting: str, file: Path | None, given: SecretStr | None = None) -> str | None:
    if file is None:
        return given.get_secret_value() if given else None
    try:
        secret = file.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{setting}: cannot read {file} as text ({type(error).__name__})") from None
    if not secret:
        raise InputError(f"{setting}: {file} is empty")
    return secret


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"{address!r} is not HOST:PORT")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _set_in(table: BaseModel) -> dict[str, Any]:
    return {key: getattr(table, key) for key in table.model_fields_set}


def _read(file: Path) -> dict[str, Any]:
    try:
        stored = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not valid TOML: {error}") from error
    _anchor_paths(stored, file.parent)
    return stored


def _anchor_paths(stored: object, folder: Path) -> None:
    if isinstance(stored, list):
        for each in stored:
            _anchor_paths(each, folder)
    elif isinstance(stored, dict):
        for key, value in stored.items():
            if isinstance(value, str) and (key == "model" or key.endswith(("_file", "_dir"))):
                stored[key] = folder / Path(value).expanduser()
            elif key not in ("fields", "cases", "severity"):  # their keys include the user's own
                _anchor_paths(value, folder)


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _given(value) if isinstance(value, dict) else value
        for name, value in flags.items()
        if value is not None
    }
