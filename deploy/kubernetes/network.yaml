# Plain TCP: an ingress that ended TLS would hide the parties' certificates.
apiVersion: v1
kind: Service
metadata:
  name: ppdm
spec:
  type: LoadBalancer
  # Keeps the callers' addresses, by which enrolment is rate-limited.
  externalTrafficPolicy: Local
  selector: {app: ppdm}
  ports:
    - {name: studies, port: 7443, targetPort: studies}
    - {name: enrolment, port: 7444, targetPort: enrolment}
---
# The aggregator never makes a connection of its own.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ppdm
spec:
  podSelector:
    matchLabels: {app: ppdm}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: studies}, {port: enrolment}]
