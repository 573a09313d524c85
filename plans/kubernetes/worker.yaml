# Workers on a RabbitMQ queue, scaled by KEDA with its defaults.
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 0
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      shareProcessNamespace: true    # for PAUSE
      containers:
        - name: worker
          image: YOUR-IMAGE-WITH-EPUMGMT
          command: [epumgmt, worker, --queue, epumgmt-jobs]
          env:
            - {name: AMQP_URL, valueFrom: {secretKeyRef: {name: rabbitmq, key: url}}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker}
spec:
  scaleTargetRef: {name: worker}
  maxReplicaCount: 20
  triggers:
    - type: rabbitmq
      metadata: {hostFromEnv: AMQP_URL, protocol: amqp, queueName: epumgmt-jobs, mode: QueueLength, value: "5"}
