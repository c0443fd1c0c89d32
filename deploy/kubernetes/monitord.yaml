# Needs the Secret monitord-token and the ConfigMap monitord-model. See docs/guides/deploy.md.
apiVersion: v1
kind: ConfigMap
metadata: { name: monitord }
data:
  config.toml: |
    model = "/etc/monitord/model/monitord.model"

    [kafka]
    brokers = "kafka:9092"
    topic = "events"

    [retrain]
    memory_bytes = 4_294_967_296  # change the container's limit with it

    [http]
    token_file = "/etc/monitord/token/token"
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: monitord }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: monitord }
  template:
    metadata:
      labels: { app.kubernetes.io/name: monitord }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service below would add MONITORD_ variables to the daemon's environment.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: monitord
          image: monitord:0.2.0
          args: [run, --config, /etc/monitord/config/config.toml, --listen, "0.0.0.0:9464"]
          ports: [{ name: http, containerPort: 9464 }]
          # It listens only once its kernels are compiled.
          startupProbe:
            httpGet: { path: /-/healthy, port: http }
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /-/healthy, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /-/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 1Gi }
            # 2Gi for the daemon, and retrain.memory_bytes for the trainer, which runs in this container.
            limits: { memory: 6Gi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/monitord/config, readOnly: true }
            - { name: model, mountPath: /etc/monitord/model, readOnly: true }
            - { name: token, mountPath: /etc/monitord/token, readOnly: true }
            - { name: history, mountPath: /var/lib/monitord }
            - { name: kernels, mountPath: /var/cache/monitord }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: monitord } }
        - { name: model, configMap: { name: monitord-model } }
        - { name: token, secret: { secretName: monitord-token } }
        # The state is in Kafka, and the history is rebuilt from it.
        - { name: history, emptyDir: {} }
        - { name: kernels, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata: { name: monitord }
spec:
  selector: { app.kubernetes.io/name: monitord }
  ports: [{ name: http, port: 9464, targetPort: http }]
