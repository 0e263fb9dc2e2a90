import * as z from "zod";
import { Role, TokenRecord } from "#clusters/tokens.ts";
import { HttpError } from "#http/errors.ts";
import { Name } from "#http/paging.ts";
import { DnsLabel } from "#kube/names.ts";
import { compareText } from "#util/json.ts";
import { didYouMean } from "#util/nearest.ts";
import { formatTime } from "#util/time.ts";
import { withRegistryLock } from "../clusters/changes.ts";
import { requireReadable } from "../left-out.ts";
import { route } from "../route.ts";

const MAX_TOKENS = 500;
const MAX_NAMESPACES = 100;
/** No cluster can have this name. */
const ALL_TOKENS = "the tokens";

const Listed = TokenRecord.pick({ name: true, role: true, namespaces: true }).extend({ createdAt: z.iso.datetime() });

function listed({ name, role, namespaces, createdAt }: TokenRecord): z.infer<typeof Listed> {
  return { name, role, namespaces, createdAt: formatTime(createdAt) };
}

export const listTokens = route({
  method: "GET",
  path: "/v1/tokens",
  summary: "The API tokens, without their values",
  role: "operator",
  input: z.object({}),
  reply: z.object({ items: z.array(Listed) }),
  async handle(_input, { ports }) {
    return { items: (await ports.registry.tokens()).map(listed).sort((a, b) => compareText(a.name, b.name)) };
  },
});

export const createToken = route({
  method: "POST",
  path: "/v1/tokens/create",
  summary: "Make an API token, which is shown only in this answer",
  role: "operator",
  input: z.object({
    name: TokenRecord.shape.name,
    role: Role.default("viewer"),
    namespaces: z.array(DnsLabel).min(1).max(MAX_NAMESPACES).optional(),
  }),
  reply: Listed.extend({ token: z.string() }),

  async handle({ name, role, namespaces }, context) {
    const { registry } = context.ports;
    if (namespaces && role !== "viewer") throw new HttpError(400, "Only a viewer can be confined to namespaces.");
    return withRegistryLock(context, ALL_TOKENS, async () => {
      if ((await registry.store.get("tokens", name)) !== undefined) {
        throw new HttpError(409, `There is a token named ${name} already. Choose another name, or revoke that one.`);
      }
      if ((await registry.tokens()).length >= MAX_TOKENS) {
        throw new HttpError(409, `There are ${MAX_TOKENS} tokens, which is the limit. Revoke one first.`);
      }
      const { token, record } = await registry.issueToken({ name, role, namespaces });
      return { ...listed(record), token };
    });
  },
});

export const revokeToken = route({
  method: "POST",
  path: "/v1/tokens/revoke",
  summary: "End an API token",
  role: "operator",
  input: z.object({ name: Name }),
  reply: Listed,

  handle: ({ name }, context) =>
    withRegistryLock(context, ALL_TOKENS, async () => {
      const { registry } = context.ports;
      await requireReadable(registry, "tokens", name);
      const tokens = await registry.tokens();
      const record = tokens.find((token) => token.name === name);
      const names = tokens.map((token) => token.name);
      if (!record) throw new HttpError(404, `There is no token named ${name}.${didYouMean(name, names)}`);
      if (!tokens.some((other) => other !== record && other.role === "operator")) {
        const remedy = "First run: tender token create NAME --role operator";
        throw new HttpError(409, `${name} is the last operator's token, and nobody could make another. ${remedy}`);
      }
      await registry.deleteToken(name);
      return listed(record);
    }),
});
