# Apache Kafka from Maven Central, as one KRaft node. After the first port come its plain
# listener, its controller, a listener for SASL over TLS, and one for client certificates.
# With POLLEN_KAFKA_NODE=2 an action is for a second broker, on the next four ports, which joins the first.
# With POLLEN_KAFKA_PROXY=HOST:PORT the plain listener sends its clients to that address.
# ACLs bind the SASL user. Whoever uses the plain listener may do anything.
kafka_version=4.1.2
kafka_libs=$downloads/kafka-$kafka_version
kafka_node=${POLLEN_KAFKA_NODE:-1}
kafka_first=$state/kafka
kafka_home=$kafka_first
((kafka_node == 1)) || kafka_home=$kafka_first-$kafka_node
kafka_port=$((base_port + 4 * kafka_node - 3))

kafka_java=(java -Xms128m -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$kafka_libs/*"
	-Dorg.slf4j.simpleLogger.showDateTime=true)

kafka_install() {
	local missing=() build
	command -v java >/dev/null || missing+=(default-jre-headless)
	command -v kcat >/dev/null || missing+=(kcat)
	command -v openssl >/dev/null || missing+=(openssl)
	[ -d "$kafka_libs" ] || command -v mvn >/dev/null || missing+=(maven)
	((${#missing[@]} == 0)) || apt_install "${missing[@]}"
	[ ! -d "$kafka_libs" ] || return 0

	build=$(mktemp -d "$downloads/kafka-build.XXXXXX")
	cat >"$build/pom.xml" <<-END
		<project>
		  <modelVersion>4.0.0</modelVersion>
		  <groupId>local</groupId><artifactId>kafka</artifactId><version>1</version>
		  <dependencies>
		    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>$kafka_version</version></dependency>
		    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
		  </dependencies>
		</project>
	END
	mvn -B -q -f "$build/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory="$build/libs" >&2
	mv -T "$build/libs" "$kafka_libs" || [ -d "$kafka_libs" ] # a second set may have got there first
	rm -r "$build"
}

kafka_format() {
	local host=127.0.0.1 p=$kafka_port security=org.apache.kafka.common.security roles=broker controller="" cluster users=()
	mkdir -p "$kafka_home"
	if ((kafka_node == 1)); then
		roles=broker,controller controller=",CONTROLLER://$host:$((p + 1))"
		cluster=$("${kafka_java[@]}" kafka.tools.StorageTool random-uuid 2>/dev/null)
		users=(--add-scram 'SCRAM-SHA-256=[name=pollen,password=pollen-secret]' --add-scram 'SCRAM-SHA-512=[name=pollen,password=pollen-secret]')
		# One self-signed certificate serves as the broker's, the client's and their authority.
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 3650 -subj /CN=pollen-test \
			-addext "subjectAltName=IP:$host" -keyout "$kafka_home/key.pem" -out "$kafka_home/cert.pem" 2>"$kafka_home/log"
		cat "$kafka_home/key.pem" "$kafka_home/cert.pem" >"$kafka_home/keystore.pem"
	else
		cluster=$(sed -n 's/^cluster.id=//p' "$kafka_first/data/meta.properties")
	fi
	cat >"$kafka_home/server.properties" <<-END
		process.roles=$roles
		node.id=$kafka_node
		controller.quorum.voters=1@$host:$((base_port + 2))
		controller.listener.names=CONTROLLER
		inter.broker.listener.name=PLAIN
		listeners=PLAIN://$host:$p$controller,SASL://$host:$((p + 2)),MTLS://$host:$((p + 3))
		advertised.listeners=PLAIN://${POLLEN_KAFKA_PROXY:-$host:$p},SASL://$host:$((p + 2)),MTLS://$host:$((p + 3))
		listener.security.protocol.map=PLAIN:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_SSL,MTLS:SSL
		ssl.keystore.type=PEM
		ssl.keystore.location=$kafka_first/keystore.pem
		ssl.truststore.type=PEM
		ssl.truststore.location=$kafka_first/cert.pem
		listener.name.mtls.ssl.client.auth=required
		sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
		listener.name.sasl.plain.sasl.jaas.config=$security.plain.PlainLoginModule required user_pollen="pollen-secret";
		listener.name.sasl.scram-sha-256.sasl.jaas.config=$security.scram.ScramLoginModule required;
		listener.name.sasl.scram-sha-512.sasl.jaas.config=$security.scram.ScramLoginModule required;
		authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
		allow.everyone.if.no.acl.found=true
		super.users=User:ANONYMOUS
		log.initial.task.delay.ms=1000
		log.retention.check.interval.ms=1000
		log.cleaner.backoff.ms=1000
		log.dirs=$kafka_home/data
		log.index.size.max.bytes=1048576
		log.cleaner.dedupe.buffer.size=8388608
		num.network.threads=1
		num.io.threads=4
		offsets.topic.replication.factor=1
		offsets.topic.num.partitions=1
		transaction.state.log.replication.factor=1
		transaction.state.log.min.isr=1
		transaction.state.log.num.partitions=1
		group.initial.rebalance.delay.ms=0
		auto.create.topics.enable=false
	END
	"${kafka_java[@]}" kafka.tools.StorageTool format -c "$kafka_home/server.properties" \
		-t "$cluster" "${users[@]}" >"$kafka_home/log" 2>&1 ||
		{ cat "$kafka_home/log" >&2 && return 1; }
}

# A process id can be reused, so the command line must agree.
kafka_running() {
	[ -f "$kafka_home/pid" ] && grep -qsF "$kafka_home/server.properties" "/proc/$(cat "$kafka_home/pid")/cmdline"
}

kafka_stopped() { ! kafka_running; }

kafka_start() {
	[ -f "$kafka_home/data/meta.properties" ] || kafka_format
	if ! kafka_running; then
		: >"$kafka_home/log"
		setsid "${kafka_java[@]}" kafka.Kafka "$kafka_home/server.properties" >>"$kafka_home/log" 2>&1 </dev/null &
		echo $! >"$kafka_home/pid"
	fi
	wait_for 180 "$kafka_home/log" grep -q 'Kafka Server started' "$kafka_home/log"
}

kafka_stop() {
	kafka_running || return 0
	kill "$(cat "$kafka_home/pid")"
	wait_for 60 "$kafka_home/log" kafka_stopped || kill -9 "$(cat "$kafka_home/pid")"
}

kafka_env() {
	echo "export POLLEN_TEST_KAFKA=127.0.0.1:$kafka_port"
	echo "export POLLEN_TEST_KAFKA_SASL=127.0.0.1:$((kafka_port + 2))"
	echo "export POLLEN_TEST_KAFKA_MTLS=127.0.0.1:$((kafka_port + 3))"
	printf 'export POLLEN_TEST_KAFKA_CERTS=%q\n' "$kafka_first"
}
