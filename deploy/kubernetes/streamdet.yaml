# All state is in Kafka, so the workers are interchangeable and need no volume.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamdet
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: streamdet
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: streamdet
          image: streamdet
          args: [streamdet, run, --config, streamdet.toml]
          envFrom:
            - secretRef:
                name: streamdet
                optional: true
          ports:
            - name: http
              containerPort: 9464
          startupProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            periodSeconds: 30
            failureThreshold: 10
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: config, mountPath: /etc/streamdet, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: streamdet }
        - name: tmp
          emptyDir: { sizeLimit: 256Mi }
---
# Headless, so that Prometheus finds every worker in DNS, even one that is not ready.
apiVersion: v1
kind: Service
metadata:
  name: streamdet
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: streamdet
  ports:
    - { name: http, port: 9464 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamdet
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: streamdet
