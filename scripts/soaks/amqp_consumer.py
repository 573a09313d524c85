"""A worker with no framework. It takes `ID SECONDS` from RabbitMQ, and acknowledges a job when it has ended."""

import os
import signal
import subprocess
import threading
import time

import pika


def note(what: str, job: str) -> None:
    with open("naps.log", "a") as log:
        log.write(f"{what} {job} {time.time():.3f}\n")
    print(what, job)


def connect() -> pika.BlockingConnection:
    while True:
        try:
            return pika.BlockingConnection(pika.URLParameters(os.environ["EPUMGMT_BROKER_URL"]))
        except pika.exceptions.AMQPConnectionError:
            time.sleep(0.5)


stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())
channel = connect().channel()
channel.basic_qos(prefetch_count=1)
print("listening")
for delivery, _, body in channel.consume(os.environ["EPUMGMT_QUEUE"], inactivity_timeout=0.5):
    if stopping.is_set():
        break
    if delivery and delivery.delivery_tag and body:
        job, seconds = body.decode().split()
        note("start", job)
        note("end" if subprocess.run(["sleep", seconds]).returncode == 0 else "fail", job)
        channel.basic_ack(delivery.delivery_tag)
