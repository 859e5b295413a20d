"""A real Kubernetes cluster of one node, on the host of a lab. Its programs come from conda-forge."""

import subprocess

from .debs import DEBS
from .scenes import ONE

PROGRAMS = DEBS / "kubernetes"
PACKAGES = ("kubernetes-server=1.34", "kubernetes-node=1.34", "kubernetes-client=1.34", "etcd")
# The lab has no cgroup controllers and no network for pods, and its kernel's settings and log are not its own.
START = """
    mkdir cluster && cd cluster && ln ../image.tar layer.tar
    printf '{{"architecture": "%s", "os": "linux", "rootfs": {{"type": "layers", "diff_ids": ["sha256:%s"]}},
        "config": {{"Cmd": ["/bin/sleep", "infinity"], "Env": ["PATH=/usr/sbin:/usr/bin"]}}}}' \\
        $(dpkg --print-architecture) $(sha256sum layer.tar | cut -c-64) >config.json
    echo '[{{"Config": "config.json", "RepoTags": ["localhost/base:1"], "Layers": ["layer.tar"]}}]' >manifest.json
    printf '%s\\n' 'version = 2' "root = '$PWD/containerd'" "state = '/run/cluster'" "grpc.address = '/run/cri'" \\
        '[plugins."io.containerd.grpc.v1.cri"]' 'sandbox_image = "localhost/base:1"' 'disable_cgroup = true' \\
        'disable_apparmor = true' 'restrict_oom_score_adj = true' >containerd.toml
    systemd-run -q --service-type=notify containerd -c $PWD/containerd.toml
    tar c manifest.json config.json layer.tar | ctr -a /run/cri -n k8s.io images import -

    openssl genrsa -out accounts.key 2048
    echo lab,admin,1,system:masters >tokens
    systemd-run -q BIN/etcd --data-dir $PWD/etcd --unsafe-no-fsync
    systemd-run -q BIN/kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir $PWD/certs \\
        --token-auth-file $PWD/tokens --advertise-address ADDRESS --service-cluster-ip-range 10.214.0.0/24 \\
        --disable-admission-plugins ServiceAccount --kubelet-preferred-address-types InternalIP \\
        --service-account-issuer lab --service-account-key-file $PWD/accounts.key \\
        --service-account-signing-key-file $PWD/accounts.key
    ln -s BIN/kubectl /usr/bin
    kubectl config set-cluster lab --server https://ADDRESS:6443 --insecure-skip-tls-verify
    kubectl config set-credentials lab --token lab
    kubectl config set-context lab --cluster lab --user lab
    kubectl config use-context lab

    mkfifo /dev/kmsg && systemd-run -q sh -c 'exec sleep infinity <>/dev/kmsg'
    for name in kernel/panic kernel/panic_on_oops vm/overcommit_memory; do
        echo 0 >${{name#*/}} && mount --bind ${{name#*/}} /proc/sys/$name
    done
    systemd-run -q BIN/kubelet --kubeconfig /root/.kube/config --root-dir $PWD/kubelet --node-ip ADDRESS \\
        --container-runtime-endpoint unix:///run/cri --feature-gates KubeletInUserNamespace=true \\
        --cgroups-per-qos=false --enforce-node-allocatable= --fail-swap-on=false --make-iptables-util-chains=false \\
        --resolv-conf= --eviction-hard= --local-storage-capacity-isolation=false --image-gc-high-threshold 100
    timeout 120 sh -c 'until kubectl get node infra1; do sleep 1; done'
    kubectl create namespace second
    pod() {{
        kubectl run "$@" --image localhost/base:1 --image-pull-policy Never \\
            --overrides '{{"spec": {{"nodeName": "infra1", "hostNetwork": true}}}}'
    }}
    pod kubectl-box --env MARK=first
    pod other --env MARK=second --namespace second
    kubectl wait --for condition=Ready --timeout 120s pod --all --all-namespaces
""".replace("BIN", f"{PROGRAMS}/bin").replace("ADDRESS", ONE)


def install() -> None:
    if not PROGRAMS.exists():
        create = ["micromamba", "create", "-q", "-y", "-p", PROGRAMS, "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, *PACKAGES], check=True, timeout=1200)
