"""What a user sends into a turn."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypeAliasType, TypedDict

from appserver.protocol.common import ImageDetail
from appserver.protocol.fields import U64, Nullable, Omitted, send_last


class ByteRange(TypedDict):
    start: U64
    end: U64


class TextElement(TypedDict):
    byteRange: ByteRange
    placeholder: Nullable[str]


class TextUserInput(TypedDict):
    type: Literal["text"]
    text: str
    text_elements: Annotated[list[TextElement], Field(default=[])]


class ImageUserInputBase(TypedDict):
    type: Literal["image"]
    detail: NotRequired[Omitted[ImageDetail]]


class UrlImageUserInput(ImageUserInputBase):
    url: str


class FileIdImageUserInput(ImageUserInputBase):
    fileId: str


ImageUserInput = TypeAliasType("ImageUserInput", UrlImageUserInput | FileIdImageUserInput)
send_last(ImageUserInputBase, ImageUserInput, but_first=1)


class LocalImageUserInput(TypedDict):
    type: Literal["localImage"]
    detail: NotRequired[Omitted[ImageDetail]]
    path: str


class AudioUserInputBase(TypedDict):
    type: Literal["audio"]


class UrlAudioUserInput(AudioUserInputBase):
    url: str


class FileIdAudioUserInput(AudioUserInputBase):
    fileId: str


AudioUserInput = TypeAliasType("AudioUserInput", UrlAudioUserInput | FileIdAudioUserInput)


class LocalAudioUserInput(TypedDict):
    type: Literal["localAudio"]
    path: str


class SkillUserInput(TypedDict):
    type: Literal["skill"]
    name: str
    path: str


class MentionUserInput(TypedDict):
    type: Literal["mention"]
    name: str
    path: str


UserInput = TypeAliasType(
    "UserInput",
    TextUserInput
    | ImageUserInput
    | LocalImageUserInput
    | AudioUserInput
    | LocalAudioUserInput
    | SkillUserInput
    | MentionUserInput,
)
