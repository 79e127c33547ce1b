"""What the author of a door needs, beside `Gateway`, `Channel` and `Reply` in `manydoor`."""

from typing import TYPE_CHECKING

from manydoor._exports import export_lazily

if TYPE_CHECKING:
    # isort: off
    # Being launched
    from manydoor.doors._launch import Door as Door
    from manydoor.doors._launch import Launch as Launch
    from manydoor.doors._launch import Options as Options
    from manydoor.doors._stdio import Stdio as Stdio
    from manydoor._model.host import Host as Host
    from manydoor._model.config import Limits as Limits

    # Listing
    from manydoor._model.spec import Kind as Kind
    from manydoor._model.spec import PluginInfo as PluginInfo
    from manydoor._model.cursors import page_of as page_of
    from manydoor._schema.spelling import signature as signature
    from manydoor._model.searching import ToolSearch as ToolSearch

    # Reading requests, and asking the person
    from manydoor.doors._lines import LineSplitter as LineSplitter
    from manydoor.doors._lines import Overlong as Overlong
    from manydoor._model.channel import Question as Question
    from manydoor._model.channel import APPROVE as APPROVE
    from manydoor._model.channel import Level as Level
    from manydoor._model.exact_json import exact_json as exact_json

    # The caller's credentials
    from manydoor._model.credentials import CredentialSource as CredentialSource
    from manydoor._model.credentials import EnvironmentCredentials as EnvironmentCredentials
    from manydoor._model.credentials import GivenCredentials as GivenCredentials
    from manydoor._model.credentials import credential_variable as credential_variable
    from manydoor._model.credentials import credential_header as credential_header
    from manydoor._model.credentials import checked_credential as checked_credential
    from manydoor._model.credentials import secrets_in_credentials as secrets_in_credentials

    # Questions in mid-call, tasks and changes
    from manydoor._model.form import Form as Form
    from manydoor._model.form import ANSWER as ANSWER
    from manydoor.doors._parking import Parking as Parking
    from manydoor.doors._parking import Parked as Parked
    from manydoor._model.following import Tasks as Tasks
    from manydoor._model.errors import MustDetach as MustDetach
    from manydoor._model.errors import NoOpenForm as NoOpenForm
    from manydoor._model.changes import ResourceWatch as ResourceWatch

    # Bounding the bytes in flight
    from manydoor._model.budget import Budget as Budget
    from manydoor._model.budget import Hold as Hold
    from manydoor._model.budget import LARGE_BYTES as LARGE_BYTES
    from manydoor._model.budget import current_hold as current_hold

    # Keeping large work off the event loop
    from manydoor._runtime.workload import Workload as Workload
    from manydoor._runtime.workload import offload as offload
    from manydoor._model.json_pieces import parse_in_pieces as parse_in_pieces
    from manydoor._model.pauses import dump_json as dump_json
    from manydoor._model.limits import Tally as Tally
    from manydoor._model.weight import count_members as count_members

    # Replying
    from manydoor._model.errors import Unknown as Unknown
    from manydoor._model.cut import CutReply as CutReply
    from manydoor._model.spec import READ_REPLY as READ_REPLY
    from manydoor.doors._documents import reply_json as reply_json
    from manydoor.doors._documents import item_lines as item_lines
    from manydoor.doors._documents import beside_result as beside_result
    from manydoor.doors._documents import error_json as error_json
    from manydoor.doors._status import STATUS as STATUS
    from manydoor.doors._status import status_of as status_of
    from manydoor._model.rendering import fence as fence
    from manydoor._model.rendering import printable as printable
    from manydoor.doors._notice import NOTICE_KEY as NOTICE_KEY
    from manydoor.doors._notice import with_notice as with_notice
    from manydoor.doors._notice import without_notice as without_notice
    from manydoor.doors._notice import can_declare_notice as can_declare_notice
    from manydoor.doors._notice import schema_with_notice as schema_with_notice
    from manydoor.doors._notice import schema_without_notice as schema_without_notice

    # MCP Apps views
    from manydoor._model.spec import VIEW_SCHEME as VIEW_SCHEME
    from manydoor._model.spec import VIEW_TYPE as VIEW_TYPE

export_lazily(__name__)
