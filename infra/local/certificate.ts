import { generate } from "selfsigned";
import { LOOPBACK } from "./loopback.ts";

const VALID_FOR_MS = 10 * 365 * 86_400_000;

/** A serving certificate for the loopback address that is its own authority. Both parts are PEM. */
export async function loopbackCertificate(commonName: string): Promise<{ cert: string; key: string }> {
  const { cert, private: key } = await generate([{ name: "commonName", value: commonName }], {
    keyType: "ec",
    algorithm: "sha256",
    notAfterDate: new Date(Date.now() + VALID_FOR_MS),
    extensions: [
      { name: "basicConstraints", cA: true, critical: true },
      { name: "keyUsage", digitalSignature: true, keyCertSign: true },
      { name: "subjectAltName", altNames: [{ type: 7, ip: LOOPBACK }] },
    ],
  });
  return { cert, key };
}
