import * as z from "zod";

const DNS_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?";
const SUBDOMAIN = String.raw`${DNS_LABEL}(?:\.${DNS_LABEL})*`;
const WORD = String.raw`[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?`;

const ENDS = "and must start and end with an alphanumeric character";
const WORD_RULE = `must consist of at most 63 alphanumeric characters, '-', '_' or '.', ${ENDS}`;

const text = (maxLength: number, pattern: string, rule: string) =>
  z
    .string()
    .max(maxLength, { error: `must be no more than ${maxLength} characters`, abort: true })
    .regex(new RegExp(`^${pattern}$`), rule);

export const DnsLabel = text(
  63,
  DNS_LABEL,
  `a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', ${ENDS}`,
);

export const DnsSubdomain = text(
  253,
  SUBDOMAIN,
  `a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', ${ENDS}`,
);

/** The form of a label's key and of a resource's name. */
export const QualifiedName = text(
  253 + 1 + 63,
  `(?:(?=[^/]{1,253}/)${SUBDOMAIN}/)?${WORD}`,
  `name part ${WORD_RULE}, with an optional DNS subdomain prefix and '/'`,
);

/** The form of a controller's name, such as `example.com/budget`. */
export const DomainPrefixedPath = text(
  253 + 1 + 63,
  `${SUBDOMAIN}/[-\\w/.~%!$&'()*+,;=:]+`,
  'must be a domain-prefixed path (such as "acme.io/foo")',
);

export const LabelValue = text(63, `(?:${WORD})?`, `a valid label must be an empty string or ${WORD_RULE}`);
