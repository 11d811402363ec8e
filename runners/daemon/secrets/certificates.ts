// Slow to load, so it is imported only when there is something to sign.

import "reflect-metadata";
import { createPrivateKey, generateKeyPairSync, randomUUID } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";

const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 20 * 365;
const LEAF_DAYS = 30;
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** Both as PEM. */
export interface Certified {
  key: string;
  cert: string;
}

function newKeys(): { key: string; publicKey: x509.PublicKey } {
  const { privateKey, publicKey } = generateKeyPairSync("ec", {
    namedCurve: ALGORITHM.namedCurve,
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
    publicKeyEncoding: { type: "spki", format: "pem" },
  });
  return { key: privateKey, publicKey: new x509.PublicKey(publicKey) };
}

async function sign(
  signer: { key: string; name: string },
  { days, ...fields }: { subject: string; publicKey: x509.PublicKey; extensions: x509.Extension[]; days: number },
): Promise<string> {
  const der = createPrivateKey(signer.key).export({ type: "pkcs8", format: "der" });
  const certificate = await x509.X509CertificateGenerator.create({
    ...fields,
    extensions: [...fields.extensions, await x509.SubjectKeyIdentifierExtension.create(fields.publicKey)],
    issuer: signer.name,
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + days * DAY_MS),
    signingAlgorithm: ALGORITHM,
    signingKey: await crypto.subtle.importKey("pkcs8", new Uint8Array(der), ALGORITHM, false, ["sign"]),
  });
  return `${certificate.toString("pem")}\n`;
}

export async function makeAuthority(): Promise<Certified> {
  const { key, publicKey } = newKeys();
  const name = `CN=Sandplane runner ${randomUUID()}`;
  const extensions = [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ];
  return { key, cert: await sign({ key, name }, { subject: name, publicKey, extensions, days: AUTHORITY_DAYS }) };
}

/** An IPv6 address comes without its brackets. */
export async function makeLeaf(authority: Certified, host: string): Promise<Certified> {
  const { key, publicKey } = newKeys();
  const issuer = new x509.X509Certificate(authority.cert);
  const extensions = [
    new x509.BasicConstraintsExtension(false, undefined, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
    new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? "ip" : "dns", value: host }]),
    await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
  ];
  const signer = { key: authority.key, name: issuer.subject };
  return { key, cert: await sign(signer, { subject: "O=Sandplane", publicKey, extensions, days: LEAF_DAYS }) };
}
