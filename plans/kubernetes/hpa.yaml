# An HPA that aims for five queued messages on each pod, with Kubernetes' defaults for all else.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric: {name: queue_messages}
        target: {type: AverageValue, averageValue: 5}
