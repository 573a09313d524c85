#!/bin/bash
# Throw-away Kubernetes control plane, loopback only. Usage: kube-up.sh [DIR]; kube-up.sh down [DIR]
# etcd, the API server and the controller manager are real, from KUBE_BIN or where scripts/install-tools put them.
# The scheduler, the kubelet and the external metrics are the stand-ins in kube/.
# It takes five ports from BASE_PORT. CONTROLLER_ARGS adds flags to the controller manager.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=scripts/services/lib.sh
. "$here/lib.sh"

default=${TMPDIR:-/tmp}/epumgmt-services/kube
down() { stop controllers node metrics apiserver etcd; }
if [[ ${1:-} == down ]]; then
  D=${2:-$default}
  down
  [[ ! -f $D/kubeconfig ]] || rm -rf "$D"
  exit
fi
D=$(realpath -m "${1:-$default}")
P=${BASE_PORT:-26440}
programs=${KUBE_BIN:-${XDG_CACHE_HOME:-$HOME/.cache}/epumgmt/kubernetes/bin}
for program in etcd kube-apiserver kube-controller-manager kubectl; do
  [[ -x $programs/$program ]] || { echo "$program is not in $programs; run scripts/install-tools" >&2; exit 1; }
done
mkdir -p "$(dirname "$D")"
mkdir -m 700 "$D"
cd "$D"
mkdir metrics pods
cat >"$D/env" <<EOF
unset KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT
export PATH="$programs:\$PATH" KUBECONFIG="$D/kubeconfig" KUBECACHEDIR="$D/cache" KUBE_METRICS="$D/metrics"
export NO_PROXY=127.0.0.1 no_proxy=127.0.0.1
EOF
# shellcheck source=/dev/null
. ./env
trap 'down; tail -n 5 "$D"/*.out >&2' EXIT

# One certificate is the authority, every server and the administrator. Whoever may create a pod may run a command
# here, so etcd and the kubelet ask for it too.
openssl ecparam -name prime256v1 -genkey -noout -out key.pem
openssl req -x509 -key key.pem -out cert.pem -days 30 -subj /O=system:masters/CN=admin \
  -addext subjectAltName=IP:127.0.0.1,DNS:metrics.kube-system.svc
api=https://127.0.0.1:$P etcd=https://127.0.0.1:$((P + 1)) peer=https://127.0.0.1:$((P + 2))
cat >kubeconfig <<EOF
apiVersion: v1
kind: Config
clusters: [{name: local, cluster: {server: "$api", certificate-authority: "$D/cert.pem"}}]
users: [{name: admin, user: {client-certificate: "$D/cert.pem", client-key: "$D/key.pem"}}]
contexts: [{name: local, context: {cluster: local, user: admin, namespace: default}}]
current-context: local
EOF

spawn etcd etcd --data-dir etcd --listen-client-urls "$etcd" --advertise-client-urls "$etcd" --unsafe-no-fsync \
  --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer" \
  --cert-file cert.pem --key-file key.pem --trusted-ca-file cert.pem --client-cert-auth \
  --peer-cert-file cert.pem --peer-key-file key.pem --peer-trusted-ca-file cert.pem --peer-client-cert-auth
spawn metrics python3 -B "$here/kube/metrics.py" "$D" $((P + 3))
wait_for 60 listening $((P + 1))
# A loopback address may be advertised only without the endpoint reconciler. The kubelet's stand-in speaks no SPDY.
spawn apiserver kube-apiserver --bind-address 127.0.0.1 --secure-port "$P" --advertise-address 127.0.0.1 \
  --endpoint-reconciler-type none --service-cluster-ip-range 127.1.0.0/24 --authorization-mode RBAC \
  --etcd-servers "$etcd" --etcd-cafile cert.pem --etcd-certfile cert.pem --etcd-keyfile key.pem \
  --tls-cert-file cert.pem --tls-private-key-file key.pem --client-ca-file cert.pem \
  --kubelet-client-certificate cert.pem --kubelet-client-key key.pem --kubelet-preferred-address-types InternalIP \
  --service-account-issuer "$api" --service-account-key-file key.pem --service-account-signing-key-file key.pem \
  --disable-admission-plugins ServiceAccount --shutdown-watch-termination-grace-period 1s \
  --feature-gates TranslateStreamCloseWebsocketRequests=false
wait_for 120 listening "$P"
wait_for 120 kubectl get --raw /readyz

# The API server dials an ExternalName as it stands, so it needs no cluster network to reach the metrics.
kubectl create --validate=false -f - >/dev/null <<EOF
apiVersion: v1
kind: Service
metadata: {name: metrics, namespace: kube-system}
spec: {type: ExternalName, externalName: 127.0.0.1}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: metrics, namespace: kube-system, port: $((P + 3))}
  caBundle: $(base64 -w0 cert.pem)
---
apiVersion: v1
kind: Node
metadata: {name: stand-in}
status:
  addresses: [{type: InternalIP, address: 127.0.0.1}]
  daemonEndpoints: {kubeletEndpoint: {Port: $((P + 4))}}
EOF
wait_for 60 kubectl get --raw /apis/external.metrics.k8s.io/v1beta1

# The node sends no heartbeats, so the controllers that would evict its pods stay off.
read -ra extra <<<"${CONTROLLER_ARGS:-}"
spawn controllers kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
  --controllers deployment,replicaset,job,horizontalpodautoscaling,garbagecollector,namespace,serviceaccount \
  --flex-volume-plugin-dir "$D/volume-plugins" "${extra[@]}"
PYTHONPATH=$here/.. spawn node python3 -B -m services.kube.node "$D" "$P" $((P + 4))
wait_for 60 kubectl get serviceaccount default
trap - EXIT
echo "up in ${SECONDS}s: . $D/env"
