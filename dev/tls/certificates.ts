// Makes the keys and X.509 certificates of a local authority and its server.

import {
  createPublicKey,
  generateKeyPairSync,
  hash,
  type KeyObject,
  randomBytes,
  sign,
  X509Certificate,
} from 'node:crypto';
import { performance } from 'node:perf_hooks';
import { AsnConvert, OctetString } from '@peculiar/asn1-schema';
import * as x509 from '@peculiar/asn1-x509';

/** In PEM. */
export interface KeyPair {
  key: string;
  cert: string;
}

const ECDSA_WITH_SHA256 = '1.2.840.10045.4.3.2';
const COMMON_NAME = '2.5.4.3';
const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 3650;
/** Below the longest life that browsers grant a server's certificate. */
const SERVER_DAYS = 180;

function extension(id: string, value: object, critical: boolean = false): x509.Extension {
  return new x509.Extension({
    extnID: id,
    critical,
    extnValue: new OctetString(AsnConvert.serialize(value)),
  });
}

function nameOf(commonName: string): x509.Name {
  const value = new x509.AttributeValue({ utf8String: commonName });
  return new x509.Name([
    new x509.RelativeDistinguishedName([new x509.AttributeTypeAndValue({ type: COMMON_NAME, value })]),
  ]);
}

function publicInfoOf(key: KeyObject): Buffer {
  return createPublicKey(key).export({ type: 'spki', format: 'der' });
}

function keyIdOf(key: KeyObject): Buffer {
  return hash('sha256', publicInfoOf(key), 'buffer').subarray(0, 20);
}

interface Order {
  subject: x509.Name;
  subjectKey: KeyObject;
  issuer: x509.Name;
  issuerKey: KeyObject;
  days: number;
  extensions: x509.Extension[];
}

function issue({ subject, subjectKey, issuer, issuerKey, days, extensions }: Order): string {
  const algorithm = new x509.AlgorithmIdentifier({ algorithm: ECDSA_WITH_SHA256 });
  // Not `Date.now`, which a test suite may have faked: OpenSSL reads the real clock.
  const nowMs = performance.timeOrigin + performance.now();
  const tbsCertificate = new x509.TBSCertificate({
    version: x509.Version.v3,
    // The first byte keeps the number positive and its encoding minimal.
    serialNumber: Uint8Array.of(1, ...randomBytes(15)).buffer,
    signature: algorithm,
    issuer,
    validity: new x509.Validity({
      notBefore: new Date(nowMs - DAY_MS),
      notAfter: new Date(nowMs + days * DAY_MS),
    }),
    subject,
    subjectPublicKeyInfo: AsnConvert.parse(publicInfoOf(subjectKey), x509.SubjectPublicKeyInfo),
    extensions: new x509.Extensions([
      extension(x509.id_ce_subjectKeyIdentifier, new x509.SubjectKeyIdentifier(keyIdOf(subjectKey))),
      extension(x509.id_ce_extKeyUsage, new x509.ExtendedKeyUsage([x509.id_kp_serverAuth])),
      ...extensions,
    ]),
  });
  const signature = sign('sha256', Buffer.from(AsnConvert.serialize(tbsCertificate)), issuerKey);
  const certificate = new x509.Certificate({
    tbsCertificate,
    signatureAlgorithm: algorithm,
    signatureValue: Uint8Array.from(signature).buffer,
  });
  return new X509Certificate(Buffer.from(AsnConvert.serialize(certificate))).toString();
}

export function newKey(): KeyObject {
  return generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
}

export function keyInPem(key: KeyObject): string {
  return key.export({ type: 'pkcs8', format: 'pem' }).toString();
}

/** Whoever trusts it trusts it for this machine's own names alone, even if its key should leak. */
export function issueAuthority(key: KeyObject): string {
  const name = nameOf(`rulekeep dev authority ${keyIdOf(key).toString('hex', 0, 4)}`);
  const local = [{ dNSName: 'localhost' }, { iPAddress: '127.0.0.0/8' }, { iPAddress: '::1/128' }];
  const permittedSubtrees = new x509.GeneralSubtrees(
    local.map((base) => new x509.GeneralSubtree({ base: new x509.GeneralName(base) })),
  );
  const extensions = [
    extension(
      x509.id_ce_basicConstraints,
      new x509.BasicConstraints({ cA: true, pathLenConstraint: 0 }),
      true,
    ),
    extension(x509.id_ce_keyUsage, new x509.KeyUsage(x509.KeyUsageFlags.keyCertSign), true),
    extension(x509.id_ce_nameConstraints, new x509.NameConstraints({ permittedSubtrees }), true),
  ];
  return issue({
    subject: name,
    subjectKey: key,
    issuer: name,
    issuerKey: key,
    days: AUTHORITY_DAYS,
    extensions,
  });
}

const LOCAL_NAMES: readonly Partial<x509.GeneralName>[] = [
  { dNSName: 'localhost' },
  { iPAddress: '127.0.0.1' },
  { iPAddress: '::1' },
];

/** A new key and its certificate. */
export function issueServerCertificate(
  authority: { key: KeyObject; certificate: X509Certificate },
  names: readonly Partial<x509.GeneralName>[] = LOCAL_NAMES,
): KeyPair {
  const { subject: issuer, extensions: inherited } = AsnConvert.parse(
    authority.certificate.raw,
    x509.Certificate,
  ).tbsCertificate;
  const keyId = inherited?.find(({ extnID }) => extnID === x509.id_ce_subjectKeyIdentifier)?.extnValue;
  const keyIdentifier = keyId && AsnConvert.parse(keyId, x509.SubjectKeyIdentifier);
  const altNames = new x509.SubjectAlternativeName(names.map((name) => new x509.GeneralName(name)));
  const extensions = [
    extension(x509.id_ce_basicConstraints, new x509.BasicConstraints({ cA: false }), true),
    extension(x509.id_ce_keyUsage, new x509.KeyUsage(x509.KeyUsageFlags.digitalSignature), true),
    extension(x509.id_ce_subjectAltName, altNames),
    ...(keyIdentifier
      ? [extension(x509.id_ce_authorityKeyIdentifier, new x509.AuthorityKeyIdentifier({ keyIdentifier }))]
      : []),
  ];
  const subjectKey = newKey();
  const subject = nameOf('rulekeep dev');
  const cert = issue({
    subject,
    subjectKey,
    issuer,
    issuerKey: authority.key,
    days: SERVER_DAYS,
    extensions,
  });
  return { key: keyInPem(subjectKey), cert };
}
