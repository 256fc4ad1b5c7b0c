# Three servers, named jobtracker-server-N.jobtracker-server. docs/deploy.md makes their secret.
apiVersion: v1
kind: Service
metadata:
  name: jobtracker-server
spec:
  clusterIP: None
  # A server is ready once there is a leader, and servers need these names to elect one.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: jobtracker, app.kubernetes.io/component: server }
  ports:
    - { name: cluster, port: 8021, targetPort: cluster }
    - { name: metrics, port: 9021, targetPort: metrics }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: jobtracker-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: jobtracker, app.kubernetes.io/component: server }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: jobtracker-server
spec:
  serviceName: jobtracker-server
  replicas: 3
  ordinals: { start: 1 } # As `jobtracker init` numbers its files.
  podManagementPolicy: Parallel # A new cluster waits for all of its servers.
  minReadySeconds: 10
  selector:
    matchLabels: { app.kubernetes.io/name: jobtracker, app.kubernetes.io/component: server }
  template:
    metadata:
      labels: { app.kubernetes.io/name: jobtracker, app.kubernetes.io/component: server }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: jobtracker, app.kubernetes.io/component: server }
      containers:
        - name: server
          image: jobtracker
          args:
            - server
            - --config=/etc/jobtracker/server-$(INDEX).yaml
            - --data-dir=/var/lib/jobtracker/server
            - --metrics-listen=:9021
          env:
            - name: INDEX
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']" }
          ports:
            - { name: cluster, containerPort: 8021 }
            - { name: metrics, containerPort: 9021 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/jobtracker, readOnly: true }
            - { name: state, mountPath: /var/lib/jobtracker }
      volumes:
        - name: config
          secret: { secretName: jobtracker-server, defaultMode: 288 } # 0440
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
