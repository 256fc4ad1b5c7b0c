# Trackers, and the volume that jobs share at /data. With jobs only on S3, leave that volume out.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: jobtracker-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 100Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: jobtracker-tracker
spec:
  clusterIP: None
  # A tracker that takes no work still serves its map outputs and logs.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: jobtracker, app.kubernetes.io/component: tracker }
  ports:
    - { name: cluster, port: 8022, targetPort: cluster }
    - { name: metrics, port: 9022, targetPort: metrics }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: jobtracker-tracker
spec:
  serviceName: jobtracker-tracker
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: jobtracker, app.kubernetes.io/component: tracker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: jobtracker, app.kubernetes.io/component: tracker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        # It is root only so that tasks can be someone else, who cannot read its credentials.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tracker
          image: jobtracker
          args:
            - tracker
            - --config=/etc/jobtracker/tracker.yaml
            - --data-dir=/var/lib/jobtracker/tracker
            - --slots=4
            - --listen=:8022
            - --advertise=$(POD).jobtracker-tracker
            - --metrics-listen=:9022
            - --task-user=jobtracker-task
          env:
            - name: POD
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          ports:
            - { name: cluster, containerPort: 8022 }
            - { name: metrics, containerPort: 9022 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "4", memory: 8Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              add: [CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID, SETUID]
          volumeMounts:
            - { name: config, mountPath: /etc/jobtracker, readOnly: true }
            - { name: state, mountPath: /var/lib/jobtracker }
            - { name: data, mountPath: /data }
      volumes:
        - name: config
          secret: { secretName: jobtracker-tracker, defaultMode: 256 } # 0400
        - name: data
          persistentVolumeClaim: { claimName: jobtracker-data }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 50Gi }
