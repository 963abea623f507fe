"""The real server of satori-python, with chat platforms that a test plays.

Usage: satori_server.py PORT TOKEN

Each line of standard input is an order in JSON. Each line of standard output reports what the bot
has done. A message's content is read by satori-python's own parser.
"""

import asyncio
import base64
import json
import sys
from collections import deque

from launart import Launart
from satori import Api, Event, Login, LoginStatus, User
from satori.exception import BadRequestException, ForbiddenException, NotFoundException
from satori.parser import parse
from satori.server import Adapter, Server
from starlette.responses import Response

BOT = "9000"
UPLOADS = {"img": "image", "audio": "audio", "video": "video"}
# Only the server can fetch from here, as with a platform whose links need its token.
PROXIED = "https://cdn.invalid/"


def report(kind, **fields):
    print(json.dumps({"report": kind, **fields}), flush=True)


def login_on(platform, status=LoginStatus.ONLINE, bot=BOT):
    return Login(platform=platform, status=status, user=User(bot, f"Vicky on {platform}"))


class Platforms(Adapter):
    """Two platforms that have the same ids."""

    required = frozenset()
    stages = frozenset({"blocking"})

    def __init__(self):
        super().__init__()
        self.logins = {(name, BOT): login_on(name) for name in ["kook", "discord"]}
        self.files = {}
        self.messages = {}
        self.mishaps = deque()
        self.route(Api.MESSAGE_CREATE)(self.create_message)
        self.route(Api.MESSAGE_GET)(self.get_message)
        self.route(Api.MESSAGE_DELETE)(self.delete_message)
        self.route(Api.USER_CHANNEL_CREATE)(self.create_direct_channel)
        self.route(Api.USER_GET)(self.get_user)
        self.route(Api.CHANNEL_GET)(self.get_channel)
        self.route(Api.GUILD_MEMBER_GET)(self.get_member)
        self.routes["internal/*"] = self.serve_like_koishi

    def get_platform(self):
        return "played"

    def ensure(self, platform, self_id):
        return (platform, self_id) in self.logins

    @staticmethod
    def proxy_urls():
        return [PROXIED]

    async def get_logins(self):
        return list(self.logins.values())

    async def launch(self, manager: Launart):
        async with self.stage("blocking"):
            await manager.status.wait_for_sigexit()

    async def publisher(self):
        """Gives the server the test's events, and carries out its other orders."""
        orders = asyncio.StreamReader(limit=64 << 20)
        protocol = asyncio.StreamReaderProtocol(orders)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
        while line := await orders.readline():
            match json.loads(line):
                case {"event": event}:
                    if event["type"] == "message-created":
                        self.keep(event["login"]["platform"], {**event, **event["message"]})
                    yield Event.parse(event)
                case {"login": platform, "status": status, **rest}:
                    login = login_on(platform, LoginStatus(status), rest.get("bot", BOT))
                    self.logins[platform, login.id] = login
                    fields = {"type": "login-updated", "timestamp": 0, "login": login.dump()}
                    yield Event.parse(fields)
                case {"file": name, "data": data}:
                    self.files[name] = base64.b64decode(data)
                case {"mishap": mishap}:
                    self.mishaps.append(mishap)
                case {"hang_up": True}:
                    connections = list(self.server.connections)
                    for connection in connections:
                        await connection.connection.close()
                        await connection.connection_closed()
                    while any(it in self.server.connections for it in connections):
                        await asyncio.sleep(0)

    def keep(self, platform, message):
        fields = {key: message[key] for key in ["id", "content", "channel", "user"]}
        self.messages[platform, message["id"]] = fields

    async def handle_internal(self, request, path):
        report("fetched", path=path)
        if path.startswith("koishi/"):
            return Response(status_code=403)
        return Response(self.files[path]) if path in self.files else Response(status_code=404)

    async def serve_like_koishi(self, request):
        """Koishi's proxy refuses `internal:` addresses, and this route serves them."""
        path = request.action.removeprefix(f"internal/{request.platform}/{BOT}/")
        return Response(self.files[f"{path}?{request.origin.url.query}"])

    async def handle_proxied(self, prefix, url):
        return Response(self.files[url])

    async def get_user(self, request):
        user = request.params["user_id"]
        if not user.isdigit():
            raise NotFoundException("no such user")
        self.files[f"avatars/{user}"] = f"avatar of {user}".encode()
        return {"id": user, "avatar": f"internal:{request.platform}/{BOT}/avatars/{user}"}

    async def get_channel(self, request):
        channel = request.params["channel_id"]
        return {"id": channel, "type": 0, "name": f"Group {channel}"}

    async def get_member(self, request):
        user = request.params["user_id"]
        if request.params["guild_id"] != "guild" or not user.isdigit():
            raise NotFoundException("no such member")
        return {"user": {"id": user, "name": f"user{user}"}}

    async def create_direct_channel(self, request):
        return {"id": f"dm-{request.params['user_id']}", "type": 1}

    async def get_message(self, request):
        """Like some platforms, it finds a message by its id alone."""
        message = self.messages.get((request.platform, request.params["message_id"]))
        if message is None:
            raise NotFoundException("no such message")
        return message

    async def delete_message(self, request):
        if (await self.get_message(request))["channel"]["id"] != request.params["channel_id"]:
            raise NotFoundException("that message is in another channel")
        report("deleted", id=request.params["message_id"])

    async def create_message(self, request):
        mishap = self.mishaps.popleft() if self.mishaps else None
        if mishap:
            report("mishap")
        if isinstance(mishap, dict):
            raise ForbiddenException(f"refused for {request.origin.headers['authorization']}")
        message = None if mishap == "HangsBefore" else await self.post(request)
        if mishap == "FailsAfter":
            raise RuntimeError("the platform has failed halfway")
        if mishap:
            await asyncio.Event().wait()
        return [message]

    async def post(self, request):
        shown = {"text": "", "mentions": [], "upload": None}
        for element in parse(request.params["content"]):
            await self.show(element, shown)
        message = {
            "id": f"sent-{len(self.messages)}",
            "content": request.params["content"],
            "channel": {"id": request.params["channel_id"], "type": 0},
            "user": {"id": BOT},
        }
        self.keep(request.platform, message)
        fields = {**request.params, "platform": request.platform, "bot": request.self_id}
        report("posted", id=message["id"], request=fields, **shown)
        return message

    async def show(self, element, shown):
        kind, attributes = element.type, element.attrs
        if kind == "text":
            shown["text"] += attributes["text"]
        elif kind == "br":
            shown["text"] += "\n"
        elif kind == "at" and "id" in attributes:
            shown["text"] += f"@{attributes['id']}"
            shown["mentions"].append(attributes["id"])
        elif (kind in UPLOADS or kind == "file") and "/_tmp/" in attributes["src"]:
            data = base64.b64encode(self.server.get_local_file(attributes["src"])).decode()
            shown["upload"] = [UPLOADS.get(kind) or f"file:{attributes['title']}", data]
        elif kind != "quote":
            report("complaint", text=f"the bot has sent the element {element}")
            raise BadRequestException("unexpected element")


server = Server(port=int(sys.argv[1]), path="/satori", token=sys.argv[2] or None)
server.apply(Platforms())
server.run()
