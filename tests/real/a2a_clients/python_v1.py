"""Drives an agent with a2a-sdk 1.x, and reports what it saw. test_a2a_sdks.py says what each field must be."""

import uuid
from pathlib import Path

import httpx
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.utils.errors import A2AError
from a2a.utils.signing import SignatureVerificationError, create_signature_verifier


def request(text, context, **configuration):
    message = types.Message(
        message_id=uuid.uuid4().hex, context_id=context, role=types.Role.ROLE_USER, parts=[types.Part(text=text)]
    )
    return types.SendMessageRequest(message=message, configuration=types.SendMessageConfiguration(**configuration))


def state(holder):
    return types.TaskState.Name(holder.status.state).removeprefix("TASK_STATE_").lower()


def described(event):
    if event.HasField("task"):
        return "task"
    if event.HasField("artifact_update"):
        return f"artifact: {event.artifact_update.artifact.parts[0].text}"
    return f"{state(event.status_update)}: {event.status_update.status.message.parts[0].text}"


async def collected(events):
    return [event async for event in events]


async def refusal(call):
    try:
        await call
    except A2AError as error:
        return type(error).__name__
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
        plain, streaming = (
            ClientFactory(
                ClientConfig(streaming, httpx_client=http, supported_protocol_bindings=[job["binding"]])
            ).create(card)
            for streaming in (False, True)
        )
        seen = await converse(plain, streaming, job) | await hold(plain, streaming, job)
        seen["asked"] = await answer(plain, streaming, job)
        seen["verified"] = verifies(card, job["publicKey"])
        card.supported_interfaces[0].url += "/forged"
        return seen | {"forgeryVerified": verifies(card, job["publicKey"])}


async def converse(plain, streaming, job):
    context = job["context"]
    [sent] = await collected(plain.send_message(request(job["send"], context)))
    streamed = await collected(streaming.send_message(request(job["stream"], context)))
    first = await plain.list_tasks(types.ListTasksRequest(context_id=context, page_size=1, include_artifacts=True))
    rest = await plain.list_tasks(
        types.ListTasksRequest(context_id=context, page_token=first.next_page_token, include_artifacts=True)
    )
    fetched = await plain.get_task(types.GetTaskRequest(id=sent.task.id, history_length=1))
    return {
        "answer": sent.task.artifacts[0].parts[0].text,
        "history": [message.parts[0].text for message in fetched.history],
        "streamed": list(map(described, streamed)),
        "listed": [[task.artifacts[0].parts[0].text for task in page.tasks] for page in (first, rest)],
        "errors": [
            await refusal(collected(streaming.subscribe(types.SubscribeToTaskRequest(id="nope")))),
            await refusal(plain.cancel_task(types.CancelTaskRequest(id=sent.task.id))),
        ],
    }


async def answer(plain, streaming, job):
    asked = (await collected(streaming.send_message(request(job["ask"], job["context"]))))[-1].status_update
    reply = request("Blue", job["context"])
    reply.message.task_id = asked.task_id
    [done] = await collected(plain.send_message(reply))
    return [state(asked), state(done.task), done.task.artifacts[0].parts[0].text]


async def hold(plain, streaming, job):
    [held] = await collected(plain.send_message(request(job["hold"], job["context"], return_immediately=True)))
    [queued] = await collected(plain.send_message(request("never", job["context"], return_immediately=True)))
    canceled = await plain.cancel_task(types.CancelTaskRequest(id=queued.task.id))
    for name in ("kept", "dropped"):
        config = types.TaskPushNotificationConfig(task_id=held.task.id, id=name, url=job["webhook"], token=name)
        await plain.create_task_push_notification_config(config)
    ids = {"task_id": held.task.id}
    await plain.delete_task_push_notification_config(types.DeleteTaskPushNotificationConfigRequest(**ids, id="dropped"))
    [listed] = (
        await plain.list_task_push_notification_configs(types.ListTaskPushNotificationConfigsRequest(**ids))
    ).configs
    config = await plain.get_task_push_notification_config(
        types.GetTaskPushNotificationConfigRequest(**ids, id=listed.id)
    )
    resubscribed = []
    async for event in streaming.subscribe(types.SubscribeToTaskRequest(id=held.task.id)):
        resubscribed.append(described(event))
        Path(job["gate"]).touch()
    return {"canceled": state(canceled), "webhookToken": config.token, "resubscribed": resubscribed}
