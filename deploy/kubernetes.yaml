# Three masters and three workers. See docs/install.md.
# Under the restricted pod policy a worker cannot confine tasks, and runs only superusers' jobs.
apiVersion: v1
kind: Namespace
metadata:
  name: tusk
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ConfigMap
metadata: { name: settings, namespace: tusk }
data:
  TUSK_NAMENODES: master-0.master.tusk.svc,master-1.master.tusk.svc,master-2.master.tusk.svc
  TUSK_CREDENTIAL_FILE: /srv/keys/credential
  TUSK_DIR: /srv/tusk/data
  TUSK_LISTEN: 0.0.0.0
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: master, namespace: tusk }
spec:
  serviceName: master
  replicas: 3
  podManagementPolicy: Parallel # no master is ready until most are up
  selector:
    matchLabels: { app: tusk, role: master }
  template:
    metadata:
      labels: { app: tusk, role: master }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity: # copies on one machine are lost together
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app: tusk, role: master }
      containers:
        - name: master
          image: tusk
          imagePullPolicy: IfNotPresent
          # A pod creates the cluster only while the ConfigMap "founder" names it.
          command: [sh, -c, '[ "$FOUNDER" != "$TUSK_NAME" ] || export TUSK_BOOTSTRAP=true; exec tusk master']
          envFrom:
            - configMapRef: { name: settings }
          env:
            - name: TUSK_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: TUSK_ADVERTISE
              value: $(TUSK_NAME).master.tusk.svc
            - name: FOUNDER
              valueFrom:
                configMapKeyRef: { name: founder, key: pod, optional: true }
          readinessProbe:
            httpGet: { path: /readyz, port: 9870 }
            timeoutSeconds: 10
          livenessProbe:
            httpGet: { path: /healthz, port: 9870 }
            timeoutSeconds: 10
            failureThreshold: 30 # opening a large store takes a while
          resources:
            requests: { cpu: "1", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /srv/tusk }
            - { name: keys, mountPath: /srv/keys, readOnly: true }
      volumes:
        - name: keys
          secret: { secretName: keys, defaultMode: 0440 }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
apiVersion: v1
kind: Service
metadata: { name: master, namespace: tusk }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: tusk, role: master }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: master, namespace: tusk }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: tusk, role: master }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: worker, namespace: tusk }
spec:
  serviceName: worker
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: tusk, role: worker }
  template:
    metadata:
      labels: { app: tusk, role: worker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true # the pod's first process reaps what tasks leave behind
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity: # copies on one machine are lost together
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app: tusk, role: worker }
      containers:
        - name: worker
          image: tusk
          imagePullPolicy: IfNotPresent
          command: [tusk, worker]
          envFrom:
            - configMapRef: { name: settings }
          env:
            - name: TUSK_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: TUSK_ADVERTISE # names may be cached after a pod has moved
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          readinessProbe:
            httpGet: { path: /readyz, port: 9864 }
            timeoutSeconds: 10
          livenessProbe:
            httpGet: { path: /healthz, port: 9864 }
            timeoutSeconds: 10
            failureThreshold: 30 # opening a large store takes a while
          resources:
            limits: { cpu: "2", memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /srv/tusk }
            - { name: keys, mountPath: /srv/keys, readOnly: true }
      volumes:
        - name: keys
          secret: { secretName: keys, defaultMode: 0440 }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
---
apiVersion: v1
kind: Service
metadata: { name: worker, namespace: tusk }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: tusk, role: worker }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: worker, namespace: tusk }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: tusk, role: worker }
