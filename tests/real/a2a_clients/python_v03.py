"""Drives an agent with a2a-sdk 0.3, in an interpreter of its own. The job is on stdin; it prints what it saw."""

import asyncio
import json
import sys
import uuid
from pathlib import Path

import httpx
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientJSONRPCError
from a2a.utils.signing import SignatureVerificationError, create_signature_verifier


def message(text, context):
    return types.Message(
        message_id=uuid.uuid4().hex, context_id=context, role="user", parts=[types.TextPart(text=text)]
    )


def text_of(holder):
    return holder.parts[0].root.text


def described(update):
    if update is None:
        return "task"
    if update.kind == "artifact-update":
        return f"artifact: {text_of(update.artifact)}"
    return f"{update.status.state.value}: {text_of(update.status.message)}"


async def collected(events):
    return [event async for event in events]


async def refusal(call):
    try:
        await call
    except A2AClientJSONRPCError as error:
        return {-32001: "TaskNotFoundError", -32002: "TaskNotCancelableError"}[error.error.code]
    return ""


def verifies(card, public_key):
    try:
        create_signature_verifier(lambda *_: public_key, ["RS256"])(card)
    except SignatureVerificationError:
        return False
    return True


async def drive(job):
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {job['token']}"}, trust_env=False) as http:
        card = await A2ACardResolver(http, job["url"]).get_agent_card()
        plain, streaming, polling = (
            ClientFactory(ClientConfig(streaming=streaming, polling=polling, httpx_client=http)).create(card)
            for streaming, polling in ((False, False), (True, False), (False, True))
        )
        seen = await converse(plain, streaming, job) | await hold(polling, streaming, job)
        seen["asked"] = await answer(plain, streaming, job)
        seen["verified"] = verifies(card, job["publicKey"])
        card.url += "/forged"
        return seen | {"forgeryVerified": verifies(card, job["publicKey"])}


async def converse(plain, streaming, job):
    [(sent, _)] = await collected(plain.send_message(message(job["send"], job["context"])))
    streamed = await collected(streaming.send_message(message(job["stream"], job["context"])))
    fetched = await plain.get_task(types.TaskQueryParams(id=sent.id, history_length=1))
    return {
        "answer": text_of(sent.artifacts[0]),
        "history": list(map(text_of, fetched.history)),
        "streamed": [described(update) for _, update in streamed],
        "errors": [
            await refusal(collected(streaming.resubscribe(types.TaskIdParams(id="nope")))),
            await refusal(plain.cancel_task(types.TaskIdParams(id=sent.id))),
        ],
    }


async def answer(plain, streaming, job):
    asked, _ = (await collected(streaming.send_message(message(job["ask"], job["context"]))))[-1]
    reply = message("Blue", job["context"])
    reply.task_id = asked.id
    [(done, _)] = await collected(plain.send_message(reply))
    return [asked.status.state.name, done.status.state.name, text_of(done.artifacts[0])]


async def hold(polling, streaming, job):
    [(held, _)] = await collected(polling.send_message(message(job["hold"], job["context"])))
    [(queued, _)] = await collected(polling.send_message(message("never", job["context"])))
    canceled = await polling.cancel_task(types.TaskIdParams(id=queued.id))
    hook = types.PushNotificationConfig(url=job["webhook"], token="kept")
    await polling.set_task_callback(types.TaskPushNotificationConfig(task_id=held.id, push_notification_config=hook))
    config = await polling.get_task_callback(types.GetTaskPushNotificationConfigParams(id=held.id))
    resubscribed = []
    async for _, update in streaming.resubscribe(types.TaskIdParams(id=held.id)):
        resubscribed.append(described(update))
        Path(job["gate"]).touch()
    token = config.push_notification_config.token
    return {"canceled": canceled.status.state.value, "webhookToken": token, "resubscribed": resubscribed}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(drive(json.load(sys.stdin)))))
