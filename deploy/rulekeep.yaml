# The keys are the flags of "rulekeep serve --help-all".
data: /var/lib/rulekeep
public-url: wss://rules.example.org
trust-proxy: 127.0.0.1
log-format: json

name: Example rules
contact: mailto:operator@example.org

# Public keys from "rulekeep keygen". Without a publisher, uploads are closed.
publisher: []
admin: []
