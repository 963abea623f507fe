"""A bot on Tencent's qqbot-agent-sdk, which proves the stand-in for QQ's official API.

Usage: qq_sdk_bot.py APP_ID SECRET, with QQ_API_BASE and QQ_TOKEN_URL in the environment.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

import httpx
from qqbot_agent_sdk.api_client import QQApiClient
from qqbot_agent_sdk.approval import ApprovalRequest, ApprovalSender, parse_approval_button_data
from qqbot_agent_sdk.dto import MediaInfo, MessageToCreate, parse_interaction_event
from qqbot_agent_sdk.event_parser import EventParser
from qqbot_agent_sdk.media_loader import MediaUploader
from qqbot_agent_sdk.websocket import QQWebSocket, WSCallbacks

# The SDK would send even its calls to loopback through a proxy.
for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]

api = QQApiClient(*sys.argv[1:])
http = httpx.AsyncClient()
api.setup(http)
session = [None, None]


async def copy_file(event):
    attachment = event.attachments[0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, attachment.filename)
        path.write_bytes((await http.get(attachment.resolved_url)).content)
        info = await MediaUploader(api, http).upload("group", event.chat_id, str(path), 4)
    message = MessageToCreate(msg_type=7, msg_id=event.message_id, media=MediaInfo(info))
    await api.post_group_message(event.chat_id, message)


async def make_mistakes(event):
    def reply(seq):
        return MessageToCreate(content="reply", msg_id=event.message_id, msg_seq=seq)

    refusals = []
    for message in [
        *map(reply, [1, 1, 2, 3, 4, 5, 6]),
        MessageToCreate(content="no Markdown", msg_type=2),
        MessageToCreate(content="a reply to nothing", msg_id="ROBOT1.0_0"),
    ]:
        try:
            await api.post_group_message(event.chat_id, message)
        except RuntimeError as error:
            refusals.append(str(error).rpartition(": ")[2])
    await api.send_text("group", event.chat_id, " ".join(refusals), markdown=False)


async def on_message(kind, data):
    event = EventParser.parse(kind, data)
    place = event.chat_scope, event.chat_id
    match event.content:
        case "copy":
            await copy_file(event)
        case "mistakes":
            await make_mistakes(event)
        case "approval":
            await ApprovalSender(api).send(*place, ApprovalRequest("key", "Go?"), event.message_id)
        case "quote":
            quoted = event.msg_elements[0]
            text = f"{quoted.msg_idx}:{quoted.content}"
            await api.send_text(*place, text, reply_to=event.message_id, markdown=False)
        case words:
            text = f"**{event.user_id}** said {words}"
            await api.send_text(*place, text, reply_to=event.message_id)


async def on_press(_kind, data):
    press = parse_interaction_event(data)
    await api.acknowledge_interaction(press.id)
    _, choice = parse_approval_button_data(press.data.resolved.button_data)
    await api.send_text("group", press.chat_id, f"{press.operator_openid} chose {choice}")


def set_session(*fields):
    session[:] = fields


def ignore(*_):
    pass


async def main():
    callbacks = WSCallbacks(
        on_message_event=on_message,
        on_interaction_event=on_press,
        on_connected=ignore,
        on_disconnected=ignore,
        on_fatal_error=print,
        get_token=api.ensure_token_sync,
        clear_token=api.clear_token,
        get_session=lambda: tuple(session),
        set_session=set_session,
        set_heartbeat_interval=ignore,
        fail_pending=ignore,
        get_gateway_url=api.get_gateway_url_sync,
    )
    QQWebSocket(callbacks).start(await api.get_gateway_url(), asyncio.get_running_loop())
    await asyncio.Event().wait()


asyncio.run(main())
