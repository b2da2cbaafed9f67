"""An invented street, laid out in meters, and its files in each format."""

import json
import sqlite3
import struct
import zipfile
from contextlib import closing

import pyproj
import shapefile
import shapely
from shapely.geometry import mapping

# Made apart from the product's own arithmetic: true distances from a point in Virginia.
_GROUND = "+proj=aeqd +lat_0=37.7 +lon_0=-79.3 +ellps=WGS84"
PUBLIC = ("--jurisdiction=test", "--public-record", "--scope=property:read")


def lot(number):
    """20 m wide and 40 m deep, each east of the last."""
    return shapely.box(20 * number, 0, 20 * number + 20, 40)


STREET = [({"PIN": str(n), "Address": f"{n} Mill Rd", "Owner": f"Owner {n}"}, lot(n)) for n in range(1, 7)]


def projected(shape, crs="EPSG:4326"):
    transformer = pyproj.Transformer.from_crs(_GROUND, crs, always_xy=True)
    return shape and shapely.transform(shape, transformer.transform, interleaved=False)


def at(east, north):
    longitude, latitude = pyproj.Transformer.from_crs(_GROUND, 4326, always_xy=True).transform(east, north)
    return {"latitude": latitude, "longitude": longitude}


def found(agent, east, north, **more):
    page = agent.call("find_parcels", **at(east, north), **more)
    return {one["parcel_id"].removeprefix("test:"): one["distance_meters"] for one in page["parcels"]}


def geojson(path, features, crs="EPSG:4326", named=None):
    listed = [
        {"type": "Feature", "properties": row, "geometry": shape and mapping(projected(shape, crs))}
        for row, shape in features
    ]
    stated = {"crs": {"type": "name", "properties": {"name": named}}} if named else {}
    path.write_text(json.dumps({"type": "FeatureCollection", **stated, "features": listed}))
    return path


def esri_rings(shape):
    wound = shapely.get_parts(shapely.orient_polygons(shape, exterior_cw=True))
    return [shapely.get_coordinates(ring).tolist() for ring in shapely.get_rings(wound)]


def shp(path, features, crs="EPSG:2284", *, has_prj=True, kind="poly"):
    for old in path.parent.glob(f"{path.stem}.*"):
        old.unlink()
    with shapefile.Writer(path) as writer:
        for name in features[0][0]:
            writer.field(name, "C", 40)
        for row, shape in features:
            writer.record(*row.values())
            getattr(writer, kind)(esri_rings(projected(shape, crs))) if shape else writer.null()
    if has_prj:
        path.with_suffix(".prj").write_text(pyproj.CRS(crs).to_wkt("WKT1_ESRI"))
    return path


def zipped(path, suffix=""):
    with zipfile.ZipFile(target := path.parent / f"all{suffix}.zip", "w") as archive:
        for one in path.parent.glob(f"{path.stem}.*"):
            archive.write(one, f"GIS/{one.name}")
    return target


def gpkg(path, layers, code=26917):
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(
            f"""PRAGMA application_id = 0x47504B47;
            CREATE TABLE gpkg_spatial_ref_sys (srs_id, organization, organization_coordsys_id, definition);
            CREATE TABLE gpkg_contents (table_name, data_type);
            CREATE TABLE gpkg_geometry_columns (table_name, column_name, srs_id);
            INSERT INTO gpkg_spatial_ref_sys VALUES (7, 'epsg', {code}, '');"""
        )
        for name, features in layers.items():
            db.execute("INSERT INTO gpkg_contents VALUES (?, 'features')", (name,))
            db.execute("INSERT INTO gpkg_geometry_columns VALUES (?, 'geom', 7)", (name,))
            db.execute(f"CREATE TABLE {name} (fid INTEGER PRIMARY KEY, geom, {', '.join(features[0][0])})")
            for row, shape in features:
                shape = projected(shape, f"EPSG:{code}")
                blob = shape and struct.pack("<2sBBi4d", b"GP", 0, 3, 7, 0, 0, 0, 0) + shape.wkb
                db.execute(f"INSERT INTO {name} VALUES (NULL, ?{', ?' * len(row)})", (blob, *row.values()))
    return path


def import_parcels(site, file, *options, name="property"):
    return site.run("import", file, f"--as={name}", "--parcel=PIN", *PUBLIC, *options)


def add_street(site, features=STREET, *options):
    return import_parcels(site, geojson(site.folder.parent / "street.geojson", features), *options)


def add_overlay(site, name, features, *options):
    file = geojson(site.folder.parent / f"{name}.geojson", features)
    return site.run("import", file, f"--as={name}", "--overlay", *PUBLIC, *options)
