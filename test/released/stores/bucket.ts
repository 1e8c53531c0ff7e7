// Reads and writes the objects under an `s3://` URL of the test services, behind the product's back.
import { AwsClient } from 'aws4fetch';

export function openBucket(s3Url: string) {
  const { username, password, host, pathname, searchParams } = new URL(s3Url);
  const client = new AwsClient({
    accessKeyId: username,
    secretAccessKey: password,
    service: 's3',
    region: 'us-east-1',
  });
  const root = `${searchParams.get('endpoint')}/${host}`;
  const prefix = `${pathname.slice(1)}/`;
  const send = async (path: string, init?: RequestInit) => {
    const response = await client.fetch(`${root}/${path}`, init);
    if (!response.ok) throw new Error(`S3 answered ${response.status} for ${path}`);
    return Buffer.from(await response.arrayBuffer());
  };
  return {
    get: (key: string) => send(prefix + key),
    put: (key: string, bytes: Uint8Array) => send(prefix + key, { method: 'PUT', body: Buffer.from(bytes) }),
    async keys() {
      const listing = String(await send(`?list-type=2&prefix=${prefix}`));
      return [...listing.matchAll(/<Key>(.*?)<\/Key>/g)].map(([, key]) => key.slice(prefix.length));
    },
  };
}
