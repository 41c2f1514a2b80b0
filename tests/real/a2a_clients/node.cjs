// Drives an agent with @a2a-js/sdk, found through NODE_PATH. The job is on stdin; it prints what it saw.
const { randomUUID, createPublicKey } = require("node:crypto");
const fs = require("node:fs");
const sdk = require("@a2a-js/sdk");
const { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory, RestTransportFactory } = require("@a2a-js/sdk/client");

const job = JSON.parse(fs.readFileSync(0, "utf8"));
const options = { serviceParameters: { Authorization: `Bearer ${job.token}` } };
console.debug = () => {}; // the SDK reports there each signature that does not fit

const textOf = (holder) => holder.parts[0].content.value;
const stateOf = (holder) => sdk.TaskState[holder.status.state].replace("TASK_STATE_", "").toLowerCase();
const refusal = (call) => call.then(() => "", (error) => error.name);

function request(text, configuration = {}) {
  const message = { messageId: randomUUID(), contextId: job.context, role: "ROLE_USER", parts: [{ text }] };
  return sdk.SendMessageRequest.fromJSON({ message, configuration });
}

function described({ payload: { $case, value } }) {
  if ($case === "task") return "task";
  if ($case === "artifactUpdate") return `artifact: ${textOf(value.artifact)}`;
  return `${stateOf(value)}: ${textOf(value.status.message)}`;
}

async function collected(events, afterEach = () => {}) {
  const seen = [];
  for await (const event of events) {
    seen.push(described(event));
    afterEach();
  }
  return seen;
}

function verifies(card) {
  const verify = sdk.verifyAgentCardSignature(async () => createPublicKey(job.publicKey));
  return verify(card).then(() => true, () => false);
}

async function converse(client) {
  const list = (fields) =>
    client.listTasks(sdk.ListTasksRequest.fromJSON({ contextId: job.context, includeArtifacts: true, ...fields }), options);
  const sent = await client.sendMessage(request(job.send), options);
  const streamed = await collected(client.sendMessageStream(request(job.stream), options));
  const first = await list({ pageSize: 1 });
  const rest = await list({ pageToken: first.nextPageToken });
  const fetched = await client.getTask({ id: sent.id, historyLength: 1 }, options);
  return {
    answer: textOf(sent.artifacts[0]),
    history: fetched.history.map(textOf),
    streamed,
    listed: [first, rest].map((page) => page.tasks.map((task) => textOf(task.artifacts[0]))),
    errors: [
      await refusal(collected(client.resubscribeTask({ id: "nope" }, options))),
      await refusal(client.cancelTask({ id: sent.id }, options)),
    ],
  };
}

async function answer(client) {
  const asked = await client.sendMessage(request(job.ask), options);
  const reply = request("Blue");
  reply.message.taskId = asked.id;
  const done = await client.sendMessage(reply, options);
  return [stateOf(asked), stateOf(done), textOf(done.artifacts[0])];
}

async function hold(client) {
  const held = await client.sendMessage(request(job.hold, { returnImmediately: true }), options);
  const queued = await client.sendMessage(request("never", { returnImmediately: true }), options);
  const canceled = await client.cancelTask({ id: queued.id }, options);
  const taskId = held.id;
  for (const id of ["kept", "dropped"]) {
    await client.createTaskPushNotificationConfig({ taskId, id, url: job.webhook, token: id }, options);
  }
  await client.deleteTaskPushNotificationConfig({ taskId, id: "dropped" }, options);
  const { configs } = await client.listTaskPushNotificationConfig(sdk.ListTaskPushNotificationConfigsRequest.fromJSON({ taskId }), options);
  const config = await client.getTaskPushNotificationConfig({ taskId, id: configs.at(-1).id }, options);
  const resubscribed = await collected(client.resubscribeTask({ id: taskId }, options), () => fs.writeFileSync(job.gate, ""));
  return { canceled: stateOf(canceled), webhookToken: config.token, resubscribed };
}

async function drive() {
  const card = await new DefaultAgentCardResolver().resolve(job.url);
  const transport = job.binding === "JSONRPC" ? new JsonRpcTransportFactory() : new RestTransportFactory();
  const client = await new ClientFactory({ transports: [transport] }).createFromAgentCard(card);
  const seen = { ...(await converse(client)), ...(await hold(client)), asked: await answer(client), verified: await verifies(card) };
  card.supportedInterfaces[0].url += "/forged";
  return { ...seen, forgeryVerified: await verifies(card) };
}

drive().then((seen) => console.log(JSON.stringify(seen)));
