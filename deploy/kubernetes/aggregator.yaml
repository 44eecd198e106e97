# Set the image and PPDM_HOST, then: kubectl apply -f deploy/kubernetes/
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ppdm
spec:
  # The state is one SQLite file, so there is never more than one.
  replicas: 1
  serviceName: ppdm
  selector:
    matchLabels: {app: ppdm}
  template:
    metadata:
      labels: {app: ppdm}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Or every mount would make the keys readable by the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: aggregator
          image: ppdm:0.3.0
          command:
            - sh
            - -c
            - test -e /data/server/server.toml || ppdm-server init --host "$PPDM_HOST"; exec ppdm-server run
          env:
            - {name: PPDM_HOST, value: ppdm.example.org}
          ports:
            - {name: studies, containerPort: 7443}
            - {name: enrolment, containerPort: 7444}
          # The kubelet's gRPC probe speaks no TLS, and the server speaks nothing else.
          startupProbe: {tcpSocket: {port: studies}, periodSeconds: 2, failureThreshold: 60}
          readinessProbe: {tcpSocket: {port: studies}}
          livenessProbe: {tcpSocket: {port: studies}, periodSeconds: 30}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
