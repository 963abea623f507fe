"""A small aiogram bot, which proves the Bot API stand-in: python aiogram_bot.py URL TOKEN"""

import asyncio
import sys
from collections.abc import Awaitable

from aiogram import Bot, Dispatcher, F, exceptions, types
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.filters import Command, CommandObject
from aiogram.utils.formatting import Bold, Text

dispatcher = Dispatcher()


def connect(token: str) -> Bot:
    return Bot(token, AiohttpSession(api=TelegramAPIServer.from_base(sys.argv[1])))


def keyboard(data: str) -> types.InlineKeyboardMarkup:
    button = types.InlineKeyboardButton(text="Yes", callback_data=data)
    return types.InlineKeyboardMarkup(inline_keyboard=[[button]])


async def outcome(call: Awaitable[object]) -> str:
    try:
        await call
    except exceptions.TelegramRetryAfter as error:
        return f"RetryAfter{error.retry_after}"
    except exceptions.TelegramAPIError as error:
        return type(error).__name__.removeprefix("Telegram")
    return "accepted"


@dispatcher.message(Command("ping"))
async def ping(message: types.Message, command: CommandObject, bot: Bot) -> None:
    await bot.send_chat_action(message.chat.id, "typing")
    answer = Text("😀 ", Bold("pong"), f" {command.args}")
    await message.reply(**answer.as_kwargs(), reply_markup=keyboard("yes"))


@dispatcher.callback_query()
async def pressed(query: types.CallbackQuery) -> None:
    assert isinstance(query.message, types.Message)
    await query.answer()
    await query.message.answer(f"{query.from_user.id} pressed {query.data}")


@dispatcher.message(F.photo | F.document)
async def send_back(message: types.Message, bot: Bot) -> None:
    source = message.photo[-1] if message.photo else message.document
    assert source
    content = await bot.download(source)
    assert content
    file = types.BufferedInputFile(content.read(), "copy")
    send = message.answer_photo if message.photo else message.answer_document
    await send(file, caption="a copy")


@dispatcher.message(Command("mistakes"))
async def mistakes(message: types.Message, bot: Bot) -> None:
    chat = message.chat.id
    half_an_emoji = types.MessageEntity(type="bold", offset=0, length=1)
    calls = [
        bot.send_chat_action(chat, "typing"),
        bot.send_message(chat, "x" * 4097),
        bot.send_message(chat, " "),
        bot.send_message(chat, "😀", entities=[half_an_emoji]),
        bot.send_message(chat, "<b>open", parse_mode="HTML"),
        bot.send_message(chat, "x", reply_markup=keyboard("x" * 65)),
        bot.send_message(chat, "x", message_thread_id=5),
        bot.send_document(chat, types.BufferedInputFile(b"x", "x"), caption="x" * 1025),
        bot.send_message(chat, "x", reply_parameters=types.ReplyParameters(message_id=999)),
        bot.send_message(999, "x"),
    ]
    await message.answer(" ".join([await outcome(call) for call in calls]))


@dispatcher.message(F.entities)
async def mentioned(message: types.Message) -> None:
    assert message.entities and message.text
    await message.answer(f"you named {message.entities[0].extract_from(message.text)}")


async def main() -> None:
    async with connect("1:wrong") as stranger, connect(sys.argv[2]) as bot:
        assert await outcome(stranger.get_me()) == "UnauthorizedError"
        assert await outcome(bot.get_updates()) == "ConflictError"
        await bot.delete_webhook()
        polls = [outcome(bot.get_updates(timeout=2)) for _ in range(2)]
        assert sorted(await asyncio.gather(*polls)) == ["ConflictError", "accepted"]
        print("ready", flush=True)
        await dispatcher.start_polling(bot)


asyncio.run(main())
