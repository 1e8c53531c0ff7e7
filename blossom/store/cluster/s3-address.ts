// Reads a bucket's URL, and its credentials.

import { Failure } from '../../../shared/failure.js';
import { printable } from '../../../shared/printable.js';

export interface S3Address {
  bucket: string;
  /** The bucket's root, ending in a slash. */
  baseUrl: string;
  /** Empty, or ending in a slash. */
  prefix: string;
  region: string;
  credentials: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
  /** Holds no secret. */
  description: string;
}

type Environment = Readonly<Record<string, string | undefined>>;

const FORM = 'the blob store must be a URL such as s3://bucket/prefix';
const PARAMETERS: readonly string[] = ['endpoint', 'region'];

function variable(environment: Environment, ...names: string[]): string | undefined {
  return names.map((name) => environment[name]?.trim()).find(Boolean);
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new Failure('usage', `${FORM}; write a % inside its parts as %25`);
  }
}

function credentialsFor(url: URL, environment: Environment): S3Address['credentials'] {
  const isInUrl = url.username !== '' || url.password !== '';
  const accessKeyId = isInUrl ? decoded(url.username) : variable(environment, 'AWS_ACCESS_KEY_ID');
  const secretAccessKey = isInUrl ? decoded(url.password) : variable(environment, 'AWS_SECRET_ACCESS_KEY');
  const sessionToken = isInUrl ? undefined : variable(environment, 'AWS_SESSION_TOKEN');
  if (!accessKeyId || !secretAccessKey) {
    const ways = 'set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or write s3://KEY:SECRET@bucket/prefix';
    throw new Failure('usage', `the blob store needs S3 credentials: ${ways}`);
  }
  // These two go into headers, and the error for a bad header quotes it.
  if (/[^!-~]/.test(accessKeyId + (sessionToken ?? ''))) {
    throw new Failure(
      'usage',
      'the S3 access key or session token holds a space or a character outside ASCII',
    );
  }
  return { accessKeyId, secretAccessKey, sessionToken };
}

function rootOf(endpoint: string): string {
  const url = URL.parse(endpoint);
  if (!url || !/^https?:$/.test(url.protocol) || /[@?#]/.test(endpoint)) {
    throw new Failure('usage', 'the S3 endpoint must be a plain URL such as https://s3.example.org');
  }
  return url.href.replace(/\/+$/, '');
}

/** Reads `s3://[KEY:SECRET@]bucket[/prefix][?endpoint=URL&region=NAME]`. No message quotes the URL. */
export function parseS3Address(text: string, environment: Environment): S3Address {
  // A secret with a bare / ? or # ends early, and the rest of it would be shown as the bucket or the prefix.
  if (/#|:\/\/[^/?]*[/?].*@/s.test(text)) {
    throw new Failure('usage', `${FORM}; percent-encode any / ? # or @ inside its parts`);
  }
  const url = URL.parse(text);
  if (url?.protocol !== 's3:' || !/^[\w.-]+$/.test(url.host)) throw new Failure('usage', FORM);
  if ([...url.searchParams.keys()].some((name) => !PARAMETERS.includes(name))) {
    throw new Failure('usage', `${FORM}; its only parameters are ${PARAMETERS.join(' and ')}`);
  }
  const bucket = url.host;
  const parts = decoded(url.pathname).split('/').filter(Boolean);
  if (parts.some((part) => part === '.' || part === '..')) throw new Failure('usage', FORM);
  const region =
    url.searchParams.get('region') ??
    variable(environment, 'AWS_REGION', 'AWS_DEFAULT_REGION') ??
    'us-east-1';
  if (!/^[\w-]+$/.test(region)) throw new Failure('usage', 'the S3 region must be a name such as eu-west-3');
  const endpoint =
    url.searchParams.get('endpoint') ?? variable(environment, 'AWS_ENDPOINT_URL_S3', 'AWS_ENDPOINT_URL');
  const root = endpoint === undefined ? `https://s3.${region}.amazonaws.com` : rootOf(endpoint);
  // Amazon wants the bucket in the host name, but its certificate does not cover a name with a dot.
  const isInHost = endpoint === undefined && !bucket.includes('.');
  return {
    bucket,
    baseUrl: isInHost ? `${root.replace('//', `//${bucket}.`)}/` : `${root}/${bucket}/`,
    prefix: parts.map((part) => `${part}/`).join(''),
    region,
    credentials: credentialsFor(url, environment),
    description: printable(`s3://${[bucket, ...parts].join('/')} at ${root}`),
  };
}
