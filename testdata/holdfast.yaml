coord: mem:///myapp
storage: mem://
cluster-id: orders
session-timeout: 30 s
