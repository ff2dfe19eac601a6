# shellcheck shell=bash disable=SC2154
# The suite `manifests`, which gives the Compose, Kubernetes and Prometheus files to the programs that read them.
# It starts no container. Each tool also gets a planted mistake, to prove that it would notice one.
# shellcheck source=scripts/lib/toolchain.sh
source scripts/lib/toolchain.sh
# shellcheck source=scripts/lib/manifests.sh
source scripts/lib/manifests.sh

# Prints the image's own WARPLINE_ variables, one on each line.
image_variables() { grep -o 'WARPLINE_[A-Z_]*=[^ ]*' packaging/container/Containerfile; }

# `check_in_container ROOT` runs `warpline check` with the image's variables and those on stdin. ROOT holds the files
# that the container would have.
check_in_container() {
    local variables
    mapfile -t variables < <({ image_variables && cat; } | sed "s|=/|=$1/|")
    env -i "${variables[@]}" "$warpline" check
}

check_compose() {
    local project settings source target address root=$scratch/compose-root
    project=$("$compose" -f "$scratch/compose/compose.yaml" config --format json)
    sed 's/read_only:/readonly:/' "$scratch/compose/compose.yaml" >"$scratch/compose/wrong.yaml"
    refuses readonly "$compose" -f "$scratch/compose/wrong.yaml" config

    mkdir -p "$root/run/secrets"
    while read -r source target; do
        cp "$source" "$root/run/secrets/${target##*/}"
    done < <(jq -r '.secrets as $all | .services.hall.secrets[] | "\($all[.source].file) \(.target)"' <<<"$project")
    settings=$(jq -r '.services.hall.environment | to_entries[] | "\(.key)=\(.value)"' <<<"$project" | check_in_container "$root")

    # Frigate must name only the views, the sub-streams and the ports that warpline has.
    view() { sed -n "/^\[views\.$1\]/,/^$/p" <<<"$settings"; }
    (($(frigate_addresses | wc -l) == 6)) || die "Frigate's settings were misread: $(frigate_addresses)"
    for address in $(frigate_addresses); do
        case $address in
            rtsp://*@hall:8554/*/sub) expect_words "$address" "$(view "$(cut -d/ -f4 <<<"$address")")" "sub = " ;;
            rtsp://*@hall:8554/*) expect_words "$address" "$settings" "[views.${address##*/}]" '"0.0.0.0:8554"' ;;
            hall:*) expect_words "$address" "$(view "${address#*/}")" "onvif_listen = \"0.0.0.0:$(tr -dc 0-9 <<<"${address%/*}")\"" ;;
            *) die "Frigate's settings name $address, which is no address of warpline's" ;;
        esac
    done
}

# Starts etcd and an API server on loopback, and points kubectl at them. There is no node, so no pod runs.
start_cluster() {
    local store peer port
    store=http://127.0.0.1:$(free_port) peer=http://127.0.0.1:$(free_port) port=$(free_port)
    "$etcd" --data-dir "$scratch/etcd" --listen-client-urls "$store" --advertise-client-urls "$store" \
        --listen-peer-urls "$peer" &>"$scratch/etcd.log" &
    openssl genrsa -out "$scratch/key.pem" 2048 2>/dev/null
    echo "suite,suite,1,system:masters" >"$scratch/users.csv"
    "$apiserver" --etcd-servers "$store" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" \
        --endpoint-reconciler-type none --cert-dir "$scratch/certificates" --token-auth-file "$scratch/users.csv" \
        --service-account-{key,signing-key}-file="$scratch/key.pem" --service-account-issuer warpline \
        --service-cluster-ip-range 10.96.0.0/24 &>"$scratch/apiserver.log" &
    api_server=https://127.0.0.1:$port
    kube=("$kubectl" --kubeconfig /dev/null --server "$api_server" --token suite --warnings-as-errors
        --certificate-authority "$scratch/certificates/apiserver.crt" --cache-dir "$scratch/cache")
    within 120 "the API server" "${kube[@]}" get --raw /readyz
}

# `apply_edited SCRIPT` validates the site after a sed script has changed it.
apply_edited() { "$kubectl" kustomize "$scratch/kubernetes" | sed "$1" | "${kube[@]}" apply --dry-run=server -f -; }

check_kubernetes() {
    local all camera pod root probe
    "${kube[@]}" apply -k "$scratch/kubernetes"
    "${kube[@]}" apply --namespace warpline -f packaging/kubernetes/gpu-sharing.yaml
    refuses 'unknown field' apply_edited s/livenessProbe/lifenessProbe/
    refuses 'violate PodSecurity' apply_edited 's/runAsNonRoot: true/runAsNonRoot: false/'

    all=$("${kube[@]}" get deployments,configmaps,secrets,services,persistentvolumeclaims --namespace warpline -o json)
    for camera in packaging/kubernetes/cameras/*; do
        camera=${camera##*/}
        root=$scratch/pod-$camera
        pod=$(jq -e --arg name "$camera-warpline" '.items[] | select(.kind == "Deployment" and .metadata.name == $name) | .spec.template' <<<"$all")
        [[ $(jq -r .spec.hostname <<<"$pod") == "$camera-warpline" ]] || die "the pod of $camera has no host name of its own"
        jq -e --argjson pod "$pod" '[.items[] | select(.spec.selector == $pod.metadata.labels)] | length == 1' <<<"$all" >/dev/null ||
            die "not exactly one Service selects the pod of $camera"
        unpack_pod "$root" "$pod" <<<"$all" | check_in_container "$root" >"$root.toml"
        expect_words "the settings of $camera" "$(<"$root.toml")" "rtsp://me:***@camera.invalid" watch_token_file "[views."
    done
    read -ra probe < <(jq -r '.spec.containers[0].livenessProbe.exec.command[1:] | join(" ")' <<<"$pod")
    refuses "cannot ask" env WARPLINE_LISTEN="$(free_port)" "$warpline" "${probe[@]}"
}

# `unpack_pod ROOT POD` writes the files that a kubelet would mount under ROOT, and prints the container's variables.
# The namespace's objects come on stdin, and one that the pod names must be among them.
unpack_pod() {
    local found path content
    found=$(jq --argjson pod "$2" '
        def named($kind; $name): first(.items[] | select(.kind == $kind and .metadata.name == $name)) // error("no \($kind) \($name)");
        . as $all | $pod.spec.containers[0] as $container | {
            files: [$container.volumeMounts[] as $mount | $pod.spec.volumes[] | select(.name == $mount.name) | . as $volume | $all
                | if $volume.secret then named("Secret"; $volume.secret.secretName).data
                  elif $volume.configMap then named("ConfigMap"; $volume.configMap.name).data | map_values(@base64)
                  elif $volume.persistentVolumeClaim then named("PersistentVolumeClaim"; $volume.persistentVolumeClaim.claimName) | {}
                  else {} end
                | to_entries[] | "\($mount.mountPath)/\(.key) \(.value)"],
            variables: [$container.env[] | .valueFrom.secretKeyRef as $from
                | "\(.name)=\(.value // ($all | named("Secret"; $from.name).data[$from.key] | @base64d | rtrimstr("\n")))"]
        }')
    while read -r path content; do
        base64 -d <<<"$content" | install -D /dev/stdin "$1$path"
    done < <(jq -r '.files[]' <<<"$found")
    jq -r '.variables[]' <<<"$found"
}

has_series() { curl -sS "http://$1/api/v1/query" --data-urlencode "query=$2" | jq -e '.data.result | length > 0'; }

# Has Prometheus find a pod through the API server, and scrape the warpline that stands in for it on loopback.
check_prometheus() {
    local metric folder=$scratch/kubernetes/prometheus http web
    http=$(free_port) web=127.0.0.1:$(free_port)
    "$warpline" run -i demo,size=64x64,fps=2 --backend cpu --listen "$http" --token-file "$scratch/kubernetes/token" \
        --watch-token-file "$scratch/kubernetes/watch-token" &>"$scratch/warpline.log" &
    "${kube[@]}" create -f - <<<'{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "handler": "nvidia"}'
    "${kube[@]}" create serviceaccount default --namespace warpline
    "${kube[@]}" get deployment hall-warpline --namespace warpline -o json |
        jq ".spec.template | .apiVersion = \"v1\" | .kind = \"Pod\" | .metadata.name = \"pod\" | .spec.containers[0].ports[0].containerPort = $http" |
        "${kube[@]}" create --namespace warpline -f -
    "${kube[@]}" patch pod pod --namespace warpline --subresource status -p '{"status": {"podIP": "127.0.0.1"}}'

    # Only a Prometheus inside the cluster finds the API server by itself.
    sed -i -e '1i global: {scrape_interval: 1s}' -e "/- role: pod/a\\        api_server: $api_server\\
        authorization: {credentials: suite}\\
        tls_config: {ca_file: $scratch/certificates/apiserver.crt}" "$folder/prometheus.yaml"
    "$prometheus" --config.file "$folder/prometheus.yaml" --storage.tsdb.path "$scratch/metrics" --web.listen-address "$web" \
        --web.enable-lifecycle &>"$scratch/prometheus.log" &
    grep -o 'warpline_[a-z_]*' "$folder/alerts.yaml" | while read -r metric; do
        within 60 "the metric $metric, which an alert reads," has_series "$web" "$metric{instance=\"hall\"}"
    done
    sed -i 's/rate(/rat(/' "$folder/alerts.yaml"
    refuses 'failed to reload' curl -sS --fail-with-body -X POST "http://$web/-/reload"
}

suite_manifests() {
    local compose kubectl apiserver etcd prometheus kube api_server
    local warpline=${WARPLINE_BIN:-${CARGO_TARGET_DIR:-target}/debug/warpline}
    { compose=$(need_compose) && kubectl=$(need_conda_program kubernetes-client 1.34.3 kubectl) &&
        etcd=$(need_conda_program etcd 3.4.16) &&
        apiserver=$(need_conda_program kubernetes-server 1.34.3 kube-apiserver) &&
        prometheus=$(need_conda_program prometheus 2.34.0); } ||
        { cannot_run "its tools come from conda-forge, through micromamba, mamba or conda"; return; }
    { have jq && have openssl && have curl; } || need_packages jq openssl curl ||
        { cannot_run "it needs jq, openssl and curl"; return; }
    # This builds the binary with the same settings as the `rust` suite.
    [[ -n ${WARPLINE_BIN:-} ]] || cargo test --locked --test layers --no-run
    scratch=$(mktemp -d)
    # An API server that has lost its etcd takes long to stop, and neither has anything to save.
    trap 'jobs -p | xargs -r kill -KILL; wait 2>/dev/null; rm -rf "$scratch"' EXIT
    copy_manifests "$scratch" rtsp://me:hunter2@camera.invalid/live
    check_compose
    start_cluster
    check_kubernetes
    check_prometheus
}
