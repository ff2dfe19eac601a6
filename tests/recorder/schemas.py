"""Validates replies against the schemas that onvif-zeep-async ships. The library itself overlooks most departures."""

from __future__ import annotations

import functools
from pathlib import Path

import onvif
from lxml import etree

FOLDER = Path(onvif.__file__).parent / "wsdl"
XS = "{http://www.w3.org/2001/XMLSchema}"
FILES = {
    "http://www.onvif.org/ver10/device/wsdl": "devicemgmt.wsdl",
    "http://www.onvif.org/ver10/media/wsdl": "media.wsdl",
    "http://www.onvif.org/ver20/ptz/wsdl": "ptz.wsdl",
    "http://www.onvif.org/ver10/events/wsdl": "events.wsdl",
    "http://www.onvif.org/ver10/schema": "onvif.xsd",
    "http://docs.oasis-open.org/wsn/b-2": "b-2.xsd",
    "http://docs.oasis-open.org/wsrf/r-2": "r-2.xsd",
}


def load(name: str) -> etree._Element:
    """Returns a file's schema. ONVIF's wildcards make it ambiguous, which libxml2 refuses, so they are taken out."""
    root = etree.parse(str(FOLDER / name)).getroot()
    schema = etree.fromstring(etree.tostring(next(root.iter(f"{XS}schema"))))
    for wildcard in list(schema.iter(f"{XS}any")):
        if wildcard.get("minOccurs") == "0" and len(wildcard.getparent().findall(f"{XS}element")):
            wildcard.getparent().remove(wildcard)
    return schema


def resolver() -> etree.Resolver:
    def resolve(self: etree.Resolver, url: str, _: str, context: object) -> object:
        return self.resolve_string(etree.tostring(load(url.rsplit("/", 1)[-1])), context, base_url=url)

    return type("Resolver", (etree.Resolver,), {"resolve": resolve})()


@functools.cache
def schema_of(namespace: str) -> etree.XMLSchema:
    parser = etree.XMLParser(no_network=True)
    parser.resolvers.add(resolver())
    return etree.XMLSchema(etree.fromstring(etree.tostring(load(FILES[namespace])), parser, base_url=f"{FOLDER}/"))


def check(envelope: etree._Element) -> None:
    """Checks a response, and any event in it. Of a fault, the library has a schema only for the detail."""
    is_fault = envelope.find("{*}Body/{*}Fault") is not None
    contents = envelope.findall("{*}Body/{*}Fault/{*}Detail/*" if is_fault else "{*}Body/*")
    assert contents or is_fault
    for element in [*contents, *envelope.iter("{http://www.onvif.org/ver10/schema}Message")]:
        schema_of(etree.QName(element).namespace).assertValid(etree.fromstring(etree.tostring(element)))


class Checker:
    """A plugin for zeep."""

    def egress(self, envelope: object, headers: object, *_: object) -> tuple[object, object]:
        return envelope, headers

    def ingress(self, envelope: etree._Element, headers: object, *_: object) -> tuple[object, object]:
        check(envelope)
        return envelope, headers


CHECKER = Checker()
