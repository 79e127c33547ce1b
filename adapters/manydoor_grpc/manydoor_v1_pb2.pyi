from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ListRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class Tool(_message.Message):
    __slots__ = ("name", "description", "title", "input_schema_json", "output_schema_json", "read_only", "destructive", "idempotent", "untrusted", "reveals_secrets", "timeout", "streams", "task", "tags", "icons", "open_world", "credentials", "view", "visibility")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    INPUT_SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    DESTRUCTIVE_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENT_FIELD_NUMBER: _ClassVar[int]
    UNTRUSTED_FIELD_NUMBER: _ClassVar[int]
    REVEALS_SECRETS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    ICONS_FIELD_NUMBER: _ClassVar[int]
    OPEN_WORLD_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    VISIBILITY_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    title: str
    input_schema_json: str
    output_schema_json: str
    read_only: bool
    destructive: bool
    idempotent: bool
    untrusted: bool
    reveals_secrets: bool
    timeout: float
    streams: bool
    task: bool
    tags: _containers.RepeatedScalarFieldContainer[str]
    icons: _containers.RepeatedCompositeFieldContainer[Icon]
    open_world: bool
    credentials: _containers.RepeatedScalarFieldContainer[str]
    view: str
    visibility: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., title: _Optional[str] = ..., input_schema_json: _Optional[str] = ..., output_schema_json: _Optional[str] = ..., read_only: bool = ..., destructive: bool = ..., idempotent: bool = ..., untrusted: bool = ..., reveals_secrets: bool = ..., timeout: _Optional[float] = ..., streams: bool = ..., task: bool = ..., tags: _Optional[_Iterable[str]] = ..., icons: _Optional[_Iterable[_Union[Icon, _Mapping]]] = ..., open_world: bool = ..., credentials: _Optional[_Iterable[str]] = ..., view: _Optional[str] = ..., visibility: _Optional[str] = ...) -> None: ...

class Icon(_message.Message):
    __slots__ = ("src", "mime_type", "sizes", "theme")
    SRC_FIELD_NUMBER: _ClassVar[int]
    MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    THEME_FIELD_NUMBER: _ClassVar[int]
    src: str
    mime_type: str
    sizes: _containers.RepeatedScalarFieldContainer[str]
    theme: str
    def __init__(self, src: _Optional[str] = ..., mime_type: _Optional[str] = ..., sizes: _Optional[_Iterable[str]] = ..., theme: _Optional[str] = ...) -> None: ...

class ListToolsResponse(_message.Message):
    __slots__ = ("tools", "next_page_token")
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tools: _containers.RepeatedCompositeFieldContainer[Tool]
    next_page_token: str
    def __init__(self, tools: _Optional[_Iterable[_Union[Tool, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class CallToolRequest(_message.Message):
    __slots__ = ("name", "arguments_json", "stream_items")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    STREAM_ITEMS_FIELD_NUMBER: _ClassVar[int]
    name: str
    arguments_json: str
    stream_items: bool
    def __init__(self, name: _Optional[str] = ..., arguments_json: _Optional[str] = ..., stream_items: bool = ...) -> None: ...

class CallToolResponse(_message.Message):
    __slots__ = ("result_json", "untrusted", "redacted", "is_content", "content_json")
    RESULT_JSON_FIELD_NUMBER: _ClassVar[int]
    UNTRUSTED_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    IS_CONTENT_FIELD_NUMBER: _ClassVar[int]
    CONTENT_JSON_FIELD_NUMBER: _ClassVar[int]
    result_json: str
    untrusted: bool
    redacted: int
    is_content: bool
    content_json: str
    def __init__(self, result_json: _Optional[str] = ..., untrusted: bool = ..., redacted: _Optional[int] = ..., is_content: bool = ..., content_json: _Optional[str] = ...) -> None: ...

class ToolEvent(_message.Message):
    __slots__ = ("result", "progress", "log", "items")
    RESULT_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    result: CallToolResponse
    progress: Progress
    log: Log
    items: CallToolResponse
    def __init__(self, result: _Optional[_Union[CallToolResponse, _Mapping]] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., log: _Optional[_Union[Log, _Mapping]] = ..., items: _Optional[_Union[CallToolResponse, _Mapping]] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("done", "total", "message")
    DONE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    done: float
    total: float
    message: str
    def __init__(self, done: _Optional[float] = ..., total: _Optional[float] = ..., message: _Optional[str] = ...) -> None: ...

class Log(_message.Message):
    __slots__ = ("level", "message")
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    level: str
    message: str
    def __init__(self, level: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ("id", "tool", "status", "created", "updated", "expires", "progress", "questions", "error", "note", "untrusted")
    ID_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    UPDATED_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    UNTRUSTED_FIELD_NUMBER: _ClassVar[int]
    id: str
    tool: str
    status: str
    created: str
    updated: str
    expires: str
    progress: Progress
    questions: _containers.RepeatedCompositeFieldContainer[Form]
    error: TaskError
    note: str
    untrusted: bool
    def __init__(self, id: _Optional[str] = ..., tool: _Optional[str] = ..., status: _Optional[str] = ..., created: _Optional[str] = ..., updated: _Optional[str] = ..., expires: _Optional[str] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., questions: _Optional[_Iterable[_Union[Form, _Mapping]]] = ..., error: _Optional[_Union[TaskError, _Mapping]] = ..., note: _Optional[str] = ..., untrusted: bool = ...) -> None: ...

class Form(_message.Message):
    __slots__ = ("key", "message", "schema_json")
    KEY_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    key: str
    message: str
    schema_json: str
    def __init__(self, key: _Optional[str] = ..., message: _Optional[str] = ..., schema_json: _Optional[str] = ...) -> None: ...

class TaskError(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: str
    message: str
    def __init__(self, code: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class ListTasksResponse(_message.Message):
    __slots__ = ("tasks", "next_page_token")
    TASKS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tasks: _containers.RepeatedCompositeFieldContainer[Task]
    next_page_token: str
    def __init__(self, tasks: _Optional[_Iterable[_Union[Task, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class TaskRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class AnswerTaskRequest(_message.Message):
    __slots__ = ("id", "key", "fields_json")
    ID_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    FIELDS_JSON_FIELD_NUMBER: _ClassVar[int]
    id: str
    key: str
    fields_json: str
    def __init__(self, id: _Optional[str] = ..., key: _Optional[str] = ..., fields_json: _Optional[str] = ...) -> None: ...

class Resource(_message.Message):
    __slots__ = ("name", "description", "title", "uri", "mime_type", "untrusted", "tags", "icons", "credentials", "ui_json")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
    UNTRUSTED_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    ICONS_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    UI_JSON_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    title: str
    uri: str
    mime_type: str
    untrusted: bool
    tags: _containers.RepeatedScalarFieldContainer[str]
    icons: _containers.RepeatedCompositeFieldContainer[Icon]
    credentials: _containers.RepeatedScalarFieldContainer[str]
    ui_json: str
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., title: _Optional[str] = ..., uri: _Optional[str] = ..., mime_type: _Optional[str] = ..., untrusted: bool = ..., tags: _Optional[_Iterable[str]] = ..., icons: _Optional[_Iterable[_Union[Icon, _Mapping]]] = ..., credentials: _Optional[_Iterable[str]] = ..., ui_json: _Optional[str] = ...) -> None: ...

class ListResourcesResponse(_message.Message):
    __slots__ = ("resources", "next_page_token")
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    resources: _containers.RepeatedCompositeFieldContainer[Resource]
    next_page_token: str
    def __init__(self, resources: _Optional[_Iterable[_Union[Resource, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ReadResourceRequest(_message.Message):
    __slots__ = ("uri",)
    URI_FIELD_NUMBER: _ClassVar[int]
    uri: str
    def __init__(self, uri: _Optional[str] = ...) -> None: ...

class ReadResourceResponse(_message.Message):
    __slots__ = ("result_json", "untrusted", "redacted", "is_content", "mime_type")
    RESULT_JSON_FIELD_NUMBER: _ClassVar[int]
    UNTRUSTED_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    IS_CONTENT_FIELD_NUMBER: _ClassVar[int]
    MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
    result_json: str
    untrusted: bool
    redacted: int
    is_content: bool
    mime_type: str
    def __init__(self, result_json: _Optional[str] = ..., untrusted: bool = ..., redacted: _Optional[int] = ..., is_content: bool = ..., mime_type: _Optional[str] = ...) -> None: ...

class Prompt(_message.Message):
    __slots__ = ("name", "description", "title", "input_schema_json", "untrusted", "tags", "icons", "credentials")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    INPUT_SCHEMA_JSON_FIELD_NUMBER: _ClassVar[int]
    UNTRUSTED_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    ICONS_FIELD_NUMBER: _ClassVar[int]
    CREDENTIALS_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    title: str
    input_schema_json: str
    untrusted: bool
    tags: _containers.RepeatedScalarFieldContainer[str]
    icons: _containers.RepeatedCompositeFieldContainer[Icon]
    credentials: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., title: _Optional[str] = ..., input_schema_json: _Optional[str] = ..., untrusted: bool = ..., tags: _Optional[_Iterable[str]] = ..., icons: _Optional[_Iterable[_Union[Icon, _Mapping]]] = ..., credentials: _Optional[_Iterable[str]] = ...) -> None: ...

class ListPromptsResponse(_message.Message):
    __slots__ = ("prompts", "next_page_token")
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    prompts: _containers.RepeatedCompositeFieldContainer[Prompt]
    next_page_token: str
    def __init__(self, prompts: _Optional[_Iterable[_Union[Prompt, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class GetPromptRequest(_message.Message):
    __slots__ = ("name", "arguments_json")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    name: str
    arguments_json: str
    def __init__(self, name: _Optional[str] = ..., arguments_json: _Optional[str] = ...) -> None: ...

class GetPromptResponse(_message.Message):
    __slots__ = ("result_json", "untrusted", "redacted")
    RESULT_JSON_FIELD_NUMBER: _ClassVar[int]
    UNTRUSTED_FIELD_NUMBER: _ClassVar[int]
    REDACTED_FIELD_NUMBER: _ClassVar[int]
    result_json: str
    untrusted: bool
    redacted: int
    def __init__(self, result_json: _Optional[str] = ..., untrusted: bool = ..., redacted: _Optional[int] = ...) -> None: ...

class Skill(_message.Message):
    __slots__ = ("name", "description", "source", "uri", "untrusted")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    UNTRUSTED_FIELD_NUMBER: _ClassVar[int]
    name: str
    description: str
    source: str
    uri: str
    untrusted: bool
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., source: _Optional[str] = ..., uri: _Optional[str] = ..., untrusted: bool = ...) -> None: ...

class ListSkillsRequest(_message.Message):
    __slots__ = ("page_token",)
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_token: str
    def __init__(self, page_token: _Optional[str] = ...) -> None: ...

class ListSkillsResponse(_message.Message):
    __slots__ = ("skills", "next_page_token")
    SKILLS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    skills: _containers.RepeatedCompositeFieldContainer[Skill]
    next_page_token: str
    def __init__(self, skills: _Optional[_Iterable[_Union[Skill, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class SearchSkillsRequest(_message.Message):
    __slots__ = ("query", "limit")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    query: str
    limit: int
    def __init__(self, query: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class SearchSkillsResponse(_message.Message):
    __slots__ = ("skills",)
    SKILLS_FIELD_NUMBER: _ClassVar[int]
    skills: _containers.RepeatedCompositeFieldContainer[Skill]
    def __init__(self, skills: _Optional[_Iterable[_Union[Skill, _Mapping]]] = ...) -> None: ...

class GetSkillRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetSkillResponse(_message.Message):
    __slots__ = ("skill", "frontmatter_json", "files")
    SKILL_FIELD_NUMBER: _ClassVar[int]
    FRONTMATTER_JSON_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    skill: Skill
    frontmatter_json: str
    files: _containers.RepeatedCompositeFieldContainer[SkillFile]
    def __init__(self, skill: _Optional[_Union[Skill, _Mapping]] = ..., frontmatter_json: _Optional[str] = ..., files: _Optional[_Iterable[_Union[SkillFile, _Mapping]]] = ...) -> None: ...

class SkillFile(_message.Message):
    __slots__ = ("path", "uri", "digest", "size")
    PATH_FIELD_NUMBER: _ClassVar[int]
    URI_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    path: str
    uri: str
    digest: str
    size: int
    def __init__(self, path: _Optional[str] = ..., uri: _Optional[str] = ..., digest: _Optional[str] = ..., size: _Optional[int] = ...) -> None: ...

class ReadSkillRequest(_message.Message):
    __slots__ = ("name", "path")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    name: str
    path: str
    def __init__(self, name: _Optional[str] = ..., path: _Optional[str] = ...) -> None: ...

class ReadSkillResponse(_message.Message):
    __slots__ = ("uri", "data", "mime_type", "untrusted")
    URI_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
    UNTRUSTED_FIELD_NUMBER: _ClassVar[int]
    uri: str
    data: bytes
    mime_type: str
    untrusted: bool
    def __init__(self, uri: _Optional[str] = ..., data: _Optional[bytes] = ..., mime_type: _Optional[str] = ..., untrusted: bool = ...) -> None: ...
