# One fit on the GPUs of one node. Set the image, the two claims and the arguments.
apiVersion: batch/v1
kind: Job
metadata:
  name: audioanom-fit
spec:
  backoffLimit: 2
  podReplacementPolicy: Failed # never two pods in one run folder
  podFailurePolicy:
    rules:
      - action: Ignore # an eviction is no failure: the next pod resumes
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: fit
          image: audioanom
          args:
            - fit
            - --config=paper/wavenet
            - --resume
            - data.root=/data
            - output_dir=/work/outputs/wavenet-beach
            - trainer.devices=2
          resources:
            requests: {cpu: "8", memory: 16Gi}
            limits: {nvidia.com/gpu: 2, memory: 16Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: work, mountPath: /work}
            - {name: data, mountPath: /data, readOnly: true}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - {name: work, persistentVolumeClaim: {claimName: audioanom-work}}
        - {name: data, persistentVolumeClaim: {claimName: audioanom-data, readOnly: true}}
        - {name: shared-memory, emptyDir: {medium: Memory}}
