"""The names that come from below the MCP SDK's stable API, and may change in any minor release of it.

Read this list when you raise the pin on `mcp`. `Server.middleware`, `Server.add_method` and
`Server.server_info_stamp`, which `_server.py` uses, belong on it.
"""

from mcp._method import Method as Method
from mcp.server.connection import Connection as Connection
from mcp.server.connection import NotifyOnlyOutbound as NotifyOnlyOutbound
from mcp.server.connection import allowed_log_levels as allowed_log_levels
from mcp.server.context import CallNext as CallNext
from mcp.server.context import HandlerResult as HandlerResult
from mcp.server.request_state import RequestStateBoundary as RequestStateBoundary
from mcp.server.runner import ServerRunner as ServerRunner
from mcp.server.runner import modern_error_data as modern_error_data
from mcp.server.streamable_http import REQUEST_CANCELLED as REQUEST_CANCELLED
from mcp.server.streamable_http import check_accept_headers as check_accept_headers
from mcp.shared.dispatcher import CallOptions as CallOptions
from mcp.shared.dispatcher import DispatchContext as DispatchContext
from mcp.shared.dispatcher import OnNotify as OnNotify
from mcp.shared.dispatcher import OnRequest as OnRequest
from mcp.shared.dispatcher import Outbound as Outbound
from mcp.shared.dispatcher import as_request_id as as_request_id
from mcp.shared.exceptions import NoBackChannelError as NoBackChannelError
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER as MCP_PROTOCOL_VERSION_HEADER
from mcp.shared.inbound import X_MCP_HEADER_KEY as X_MCP_HEADER_KEY
from mcp.shared.inbound import InboundLadderRejection as InboundLadderRejection
from mcp.shared.inbound import InboundModernRoute as InboundModernRoute
from mcp.shared.inbound import classify_inbound_request as classify_inbound_request
from mcp.shared.inbound import find_duplicated_routing_header as find_duplicated_routing_header
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params as cancelled_request_id_from_params
from mcp.shared.jsonrpc_dispatcher import progress_token_from_params as progress_token_from_params
from mcp.shared.message import ServerMessageMetadata as ServerMessageMetadata
from mcp.shared.transport_context import TransportContext as TransportContext
