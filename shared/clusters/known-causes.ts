/** The failures of a connection or of etcd, in Go's words. */
const TRANSPORT = new RegExp(
  [
    "connection refused",
    "connection reset by peer",
    "context deadline exceeded",
    "context canceled",
    "i/o timeout",
    "no such host",
    "no route to host",
    "TLS handshake timeout",
    "certificate signed by unknown authority",
    "certificate has expired or is not yet valid",
    "failed to verify certificate(?!: x509: certificate (?:signed|has))",
    "no endpoints available for service",
    'service "[a-z0-9-]+" not found',
    "the server could not find the requested resource",
    "the server is currently unable to handle the request",
    "received invalid webhook response",
    "Client\\.Timeout exceeded",
    "EOF$",
  ].join("|"),
);

/** How an API server begins a message, up to where it may quote the object. */
const OPENINGS = [
  /failed calling webhook "[\w.-]+"/,
  /admission webhook "[\w.-]+" denied the request/,
  /conversion webhook for [\w./-]+, Kind=\w+ failed/,
  /ValidatingAdmissionPolicy '[\w.-]+'(?: with binding '[\w.-]+')? denied request/,
  /(?:rpc error: code = \w+ desc = )?etcdserver: (?:mvcc: )?[a-z ,]+/,
  /rpc error: code = \w+/,
  /Timeout: request did not complete within [a-z ]+/,
  /resource quota evaluation timed out/,
  /exceeded quota: [\w.-]+/,
  /User "[^"]+" cannot \w+ resource "[\w/]+" in API group "[\w.-]*"(?: in the namespace "[\w-]+")?/,
  /unable to create new content in namespace [\w-]+ because it is being terminated/,
  /failed to (?:create typed (?:patch|live) object|convert [a-z ]+|prune fields|merge config)/,
  /the server (?:is currently|was) unable to [a-z ,]+/,
  /storage is \(re\)initializing/,
];
const PREAMBLE = /(?:Internal error occurred: |[\w.-]+(?: "[^"]*")? is forbidden: )*/;
const OPENING = new RegExp(`^${PREAMBLE.source}(${OPENINGS.map(({ source }) => source).join("|")})`);
/** After these, the rest is about a connection. After any other, it may be about the object. */
const CALLS_OUT = /^(?:failed calling|conversion|rpc error)/;

/**
 * The part of an API server's message that is known to quote neither the object nor a webhook's URL, which may hold a
 * token. Undefined for a message in other words.
 */
export function knownCause(message = ""): string | undefined {
  const opening = OPENING.exec(message)?.[1];
  if (opening === undefined) return new RegExp(`^${PREAMBLE.source}(${TRANSPORT.source})`).exec(message)?.[1];
  const transport = CALLS_OUT.test(opening) ? TRANSPORT.exec(message)?.[0] : undefined;
  return transport ? `${opening}: ${transport}` : opening;
}
